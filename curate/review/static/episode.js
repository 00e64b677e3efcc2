// The episode view.

import { weakMoments } from "anchors";
import { marks, notes, thumbnail } from "badges";
import { byId, el, fill } from "dom";
import * as draft from "draft";
import { fetchAhead, footage } from "footage";
import { count, counted, seconds } from "format";
import { Lanes } from "lanes";
import { openEpisode, step } from "navigation";
import { Player, transport } from "player";
import { recording } from "recording";
import { details, served } from "source";
import { flags, pairsOf, scores } from "standing";
import { on, state } from "state";
import { VirtualList } from "virtual";

const SETTLE_MS = 40; // episodes that a held key flies past are not loaded
const rail = new VirtualList(byId("queue"), 52, buildRow);
const [buttons, reasons] = [el(".row"), el(".stack")];
let listed = null;
let showing = null; // {key, controller, player}

function buildRow(place) {
  const at = state.queue.rows[place];
  const title = el("b", String(state.data.episodes[at]), marks(at));
  const under = notes(at).length
    ? el("small.words.notes", notes(at)[0])
    : el("small.muted", seconds(state.data.seconds[at]));
  const row = el(".rail-row", { onclick: () => openEpisode(at, state.queue) }, thumbnail(at), el("span", title, under));
  row.classList.toggle("current", at === state.at);
  return row;
}

function drawRail() {
  const { title, rows } = state.queue;
  const place = rows.indexOf(state.at);
  if (listed !== state.queue) rail.reset(rows.length);
  listed = state.queue;
  fill(byId("queue-title"), title, el("span.muted.end", `${count(place + 1)} / ${count(rows.length)}`));
  rail.reveal(place);
  rail.update((row, own) => row.classList.toggle("current", own === place));
}

function drawButtons() {
  if (state.view !== "episode") return;
  const { at } = state;
  const button = (kind, words, key, ariaPressed, onclick) =>
    el(`button.${kind}`, { ariaPressed, onclick }, words, el("kbd", key));
  const outcome = (kind, words, key, value) =>
    button(kind, words, key, draft.outcomeOf(at) === value, () =>
      draft.set(at, null, draft.markOf(at) === value ? null : value),
    );
  fill(
    buttons,
    !served && marks(at),
    served && [
      outcome("is-success", "Success", "S", 1),
      outcome("is-failure", "Failure", "F", 0),
      button("is-panel", "★ Panel", "P", draft.inPanel(at), () => draft.togglePanel(at)),
    ],
    el("button.quiet", { onclick: () => step(-1), ariaLabel: "Previous episode" }, "↑", el("kbd", "K")),
    el("button.quiet", { onclick: () => step(1), ariaLabel: "Next episode" }, "↓", el("kbd", "J")),
  );
}

function drawHeading(at) {
  const { episodes, lengths, taskOf } = state.data;
  const size = el("span.muted", `${seconds(state.data.seconds[at])} · ${counted(lengths[at], "frame")}`);
  const task = el("p.words", { id: "task", title: taskOf(at) }, taskOf(at));
  fill(byId("heading"), el("div", el("header", el("h2", `Episode ${episodes[at]}`), size), task), buttons);
  drawButtons();
}

function drawRecording(episode, own, moments, resume) {
  const { signal } = own.controller;
  const player = (state.player = own.player = new Player(state.data.fps, episode.length));
  const views = episode.cameras.map((camera) => footage(episode.at, camera, signal));
  for (const { video } of views) {
    video.onclick = () => player.toggle();
    player.add(video);
  }
  const absent = state.data.declaresCameras && el("p.card.empty", "The dataset has no footage of this episode.");
  fill(byId("cameras"), views.length ? views.map(({ figure }) => figure) : absent);
  const lanes = new Lanes(byId("lanes"), episode, { seek: (frame) => player.nudge(frame - player.frame), signal });
  player.watch((frame) => lanes.show(frame));
  const clock = episode.irregular && el("span.muted.end", "Irregular clock: footage follows frame numbers");
  fill(
    byId("transport"),
    transport(player, (frame) => `${episode.times[frame].toFixed(2)} s · frame ${frame}`),
    clock,
  );
  const influences = episode.labels.filter(({ producer }) => producer === "influence");
  fill(
    moments,
    influences.map((label) => weakMoments(episode, label, player, signal)),
  );
  if (resume) player.seek(resume.frame);
  if (resume ? resume.playing : !matchMedia("(prefers-reduced-motion: reduce)").matches) player.play();
}

async function drawEpisode(own, resume) {
  const [{ at }, { signal }, moments] = [state, own.controller, el(".stack")];
  drawHeading(at);
  fill(byId("why"), fill(reasons, flags(at)), moments, scores(at), pairsOf(at));
  byId("episode").classList.add("loading");
  await new Promise((wake) => setTimeout(wake, SETTLE_MS));
  if (signal.aborted) return;
  const episode = await recording(at).catch((error) => error);
  if (signal.aborted) return;
  byId("episode").classList.remove("loading");
  if (episode instanceof Error) {
    for (const id of ["cameras", "transport"]) fill(byId(id));
    return fill(byId("lanes"), el("p.empty", episode.message));
  }
  drawRecording(episode, own, moments, resume);
  if (served) setTimeout(() => signal.aborted || fetchNext(at).catch(() => {}), 400); // its errors show when it is opened
}

async function fetchNext(at) {
  const next = state.queue.rows[state.queue.rows.indexOf(at) + 1];
  if (next !== undefined) for (const camera of (await details(next)).cameras) await fetchAhead(next, camera);
}

/** The same episode, drawn again after a save, goes on from where it was. */
function draw(force) {
  const before = showing;
  const key = state.view === "episode" && `${state.data.episodes[state.at]} ${state.data.ids[state.at]}`;
  if (key) drawRail();
  if (!force && key === before?.key && before.data === state.data) return;
  const resume = key === before?.key && before.player && { frame: before.player.frame, playing: before.player.playing };
  before?.player?.pause();
  before?.controller.abort();
  if (before && state.player === before.player) state.player = null;
  showing = key ? { key, data: state.data, controller: new AbortController() } : null;
  if (showing) drawEpisode(showing, resume);
}

on("data", () => {
  byId("episode").classList.toggle("unfilmed", !state.data.cameras.length);
  listed = null;
  rail.reset(0);
});
on("flags", () => {
  listed = null;
  if (!showing) return;
  drawRail();
  fill(reasons, flags(state.at));
});
on("place", () => draw(false));
on("look", () => draw(true));
on("marks", drawButtons);
