// The keyboard.

import { dialog, el, toast } from "dom";
import * as draft from "draft";
import { openEpisode, show, step } from "navigation";
import { stepPair } from "pairs";
import { save } from "saving";
import { served } from "source";
import { state } from "state";

const move = (by) => () => (state.view === "pairs" ? stepPair(by) : step(by));
const nudge = (by) => (event) => state.player?.nudge(event.shiftKey ? Math.round(by * state.data.fps) : by);

/** Only an episode that is on the screen can be marked. */
const marking = (change) => () => {
  if (state.view === "episode" || (state.view === "overview" && state.rows.includes(state.at))) change(state.at);
};

function undo() {
  const at = draft.undo();
  toast(at === undefined ? "Nothing to undo." : `Took back the last change, to episode ${state.data.episodes[at]}.`);
}

const enter = () => state.view === "overview" && openEpisode(state.at ?? state.rows[0]);

// Keys, as the browser names them; what they do; how; and whether they write, repeat while held, or steer a player.
const BINDINGS = [
  [["j", "ArrowDown"], "Next episode or pair", move(1), { repeats: true }],
  [["k", "ArrowUp"], "Previous", move(-1), { repeats: true }],
  [["Home"], "First", move(-Infinity)],
  [["End"], "Last", move(Infinity)],
  [["Enter"], "Open the episode", enter],
  [["Escape"], "Back to the overview", () => show("overview")],
  [["s"], "Mark success", marking((at) => draft.set(at, null, 1)), { writes: true }],
  [["f"], "Mark failure", marking((at) => draft.set(at, null, 0)), { writes: true }],
  [["u"], "Take the mark back", marking((at) => draft.set(at, null, null)), { writes: true }],
  [["p"], "Add to the panel, or remove", marking(draft.togglePanel), { writes: true }],
  [["z"], "Undo", undo, { writes: true }],
  [["Ctrl+s"], "Save", save, { writes: true }],
  [[" "], "Play or pause", () => state.player?.toggle(), { steers: true }],
  [["ArrowRight"], "A frame on; with Shift, a second", nudge(1), { repeats: true, steers: true }],
  [["ArrowLeft"], "A frame back; with Shift, a second", nudge(-1), { repeats: true, steers: true }],
  [["]"], "Faster", () => state.player?.changeSpeed(1), { steers: true }],
  [["["], "Slower", () => state.player?.changeSpeed(-1), { steers: true }],
  [["?"], "This list", showKeys],
].filter(([, , , traits]) => served || !traits?.writes);

const NAMES = {
  " ": "Space",
  ArrowDown: "↓",
  ArrowUp: "↑",
  ArrowRight: "→",
  ArrowLeft: "←",
  Escape: "Esc",
  "Ctrl+s": "Ctrl+S",
};

export function showKeys() {
  const caps = (keys) =>
    keys.map((key) => el("kbd", NAMES[key] ?? key.replace(/^.$/, (letter) => letter.toUpperCase())));
  dialog(
    "Keys",
    el(
      "dl.keys",
      BINDINGS.map(([keys, words]) => [el("dt", caps(keys)), el("dd", words)]),
    ),
  );
}

addEventListener("keydown", (event) => {
  const held = event.ctrlKey || event.metaKey;
  const letter = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const [, , act, traits = {}] = BINDINGS.find(([keys]) => keys.includes((held ? "Ctrl+" : "") + letter)) ?? [];
  if (!act || !state.data || event.altKey) return;
  if (!held && event.target.matches("input, select")) return void (letter === "Escape" && event.target.blur());
  if (document.querySelector("dialog") && !held && !(traits.steers && document.querySelector("dialog .comparison")))
    return;
  if (traits.steers && !state.player) return;
  if (letter === "Enter" && event.target.matches("button")) return;
  event.preventDefault();
  if (event.target.matches("button")) event.target.blur();
  if (!event.repeat || traits.repeats) act(event);
});

// A button that was clicked lets go of the focus, so that Enter and Space keep their meanings.
addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());
