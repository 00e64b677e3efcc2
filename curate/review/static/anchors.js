// The moment of a trusted episode that a frame's gradient matched best.

import { comparison } from "comparison";
import { dialog, el, fill } from "dom";
import { footage } from "footage";
import { number, seconds } from "format";
import { recording } from "recording";
import { state } from "state";

const AROUND_SECONDS = 1;
const SETTLE_MS = 100;

function compare(episode, { frame, anchor, anchorFrame }) {
  const { fps, lengths } = state.data;
  const reach = Math.round(AROUND_SECONDS * fps);
  const before = Math.min(reach, frame, anchorFrame);
  const side = (at, moment, title, tone) => {
    const length = before + Math.min(reach + 1, lengths[at] - moment);
    return { at, start: moment - before, length, title, tone, remark: `matched at frame ${moment}` };
  };
  const [showing, behind] = [new AbortController(), state.player];
  const sides = [side(episode.at, frame, "This episode", "bad"), side(anchor.at, anchorFrame, "Anchor", "good")];
  const { element, player } = comparison(sides, showing.signal);
  const box = dialog("A moment, and the anchor's that it matched best", element);
  box.classList.add("wide");
  box.addEventListener("close", () => {
    showing.abort();
    if (state.player === player) state.player = behind;
  });
  (state.player = player).seek(before);
}

/** Shows the match of the weakest frame, and then of any frame at which the player rests. */
function viewer(episode, label, player, signal) {
  const element = el(".match");
  let [shown, showing] = [null, null];
  signal.addEventListener("abort", () => showing?.abort());

  async function draw(frame) {
    const moment = label.matches.near(frame);
    const { anchor, anchorFrame } = moment;
    showing?.abort();
    const own = (showing = new AbortController());
    const words = (when) =>
      el(
        "p",
        `The moment at ${seconds(episode.times[moment.frame])} is most like `,
        el("b", `episode ${anchor.episode}`),
        ` at ${when}.`,
      );
    if (anchor.at === null) {
      return fill(
        element,
        el("div", words(`frame ${anchorFrame}`), el("p.muted", "That anchor is not in this dataset as it was scored.")),
      );
    }
    const theirs = await recording(anchor.at).catch(() => null);
    if (own.signal.aborted) return;
    const camera = episode.cameras.find((each) => theirs?.cameras.includes(each));
    const still = camera !== undefined && footage(anchor.at, camera, own.signal, "anchor");
    if (still) still.video.onloadedmetadata = () => (still.video.currentTime = (anchorFrame + 0.5) / state.data.fps);
    const button = el("button", { onclick: () => compare(episode, moment) }, "Compare side by side");
    fill(
      element,
      still.figure,
      el("div", words(theirs ? seconds(theirs.times[anchorFrame]) : `frame ${anchorFrame}`), theirs && button),
    );
  }

  let timer;
  function wish(frame) {
    if (frame === shown) return;
    shown = frame;
    clearTimeout(timer);
    timer = setTimeout(() => signal.aborted || draw(frame), SETTLE_MS);
  }

  player.watch((frame) => player.playing || wish(frame));
  wish(label.matches.weakest[0].frame);
  return element;
}

export function weakMoments(episode, label, player, signal) {
  const title = el("header", el("h2", "Weakest moments"), el("span.muted", `by ${label.name}`));
  if (!label.matches) {
    const words =
      "The anchor moments that they matched are kept on the machine that scored them. Run curate influence again to see them here.";
    return el("section.card.moments", title, el("p.muted", words));
  }
  const chip = ({ frame }) => {
    const value = number(label.values[Math.floor(frame / episode.stride)], 2);
    const button = el(
      "button",
      { onclick: () => player.nudge(frame - player.frame) },
      el("b", seconds(episode.times[frame])),
      el("span.muted", value),
    );
    player.watch((now) => (button.ariaPressed = now === frame && !player.playing));
    return button;
  };
  return el(
    "section.card.moments",
    title,
    el(".row", label.matches.weakest.map(chip)),
    viewer(episode, label, player, signal),
  );
}
