// Two stretches of episodes side by side, playing in step.

import { el, fill } from "dom";
import { footage } from "footage";
import { seconds } from "format";
import { Lanes } from "lanes";
import { openEpisode } from "navigation";
import { Player, transport } from "player";
import { recording } from "recording";
import { state } from "state";

const MOST_CAMERAS = 2;

/** Each side is {at, start, length, title, tone, remark}. Returns the element and its player. */
export function comparison(sides, signal) {
  const player = new Player(state.data.fps, Math.max(...sides.map(({ length }) => length)), true);
  signal.addEventListener("abort", () => player.pause());
  const controls = transport(player, (frame) => `frame ${frame + 1} of ${player.length}`);
  return {
    player,
    element: el(
      ".comparison",
      controls,
      sides.map((side) => pane(side, player, signal)),
    ),
  };
}

function pane({ at, start, length, title, tone, remark }, player, signal) {
  const [cameras, plots, stretch] = [el(".cameras"), el(".scroller"), el("span.muted")];
  const open = (event) => {
    event.target.closest("dialog")?.close();
    openEpisode(at);
  };

  function draw(episode) {
    if (signal.aborted) return;
    fill(stretch, `${seconds(episode.times[start] ?? 0)} to ${seconds(episode.times[start + length - 1] ?? 0)}`);
    for (const camera of episode.cameras.slice(0, MOST_CAMERAS)) {
      const { figure, video } = footage(at, camera, signal);
      cameras.append(figure);
      player.add(video, start, length);
    }
    const seek = (frame) => player.nudge(frame - start - player.frame);
    const lanes = new Lanes(plots, episode, { seek, signal, focus: [start, start + length] });
    player.watch((frame) => lanes.show(start + Math.min(frame, length - 1)));
  }

  recording(at).then(draw, (error) => fill(plots, el("p.empty", error.message)));
  const link = el("button.link", { onclick: open }, `Episode ${state.data.episodes[at]}`);
  const header = el("header", el(`span.tag.${tone}`, title), link, stretch, el("span.muted.end", remark));
  return el("section.card.pane", header, cameras, plots);
}
