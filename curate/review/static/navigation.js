// Moving between views and episodes. The address follows, so that Back and links work.

import { emit, state } from "state";

const address = () => ({ episode: `#episode=${state.data.episodes[state.at]}`, pairs: "#pairs" })[state.view] ?? "#";

export function show(view) {
  if (view === "episode" && !state.queue.rows.includes(state.at)) return openEpisode(state.at ?? state.rows[0]);
  const changed = view !== state.view;
  state.view = view;
  history[changed ? "pushState" : "replaceState"](null, "", address());
  emit("place");
}

function tableQueue(at) {
  const filtered = state.conditions.length && state.rows.includes(at);
  const rows = state.rows.includes(at) ? state.rows : state.data.all;
  return { title: filtered ? "Filtered episodes" : "All episodes", rows };
}

export function openEpisode(at = state.data.all[0], queue = tableQueue(at)) {
  Object.assign(state, { at, queue });
  show("episode");
}

export function step(by) {
  const rows = state.view === "episode" ? state.queue.rows : state.rows;
  const place = rows.indexOf(state.at);
  const at = rows[place < 0 && Number.isFinite(by) ? 0 : Math.max(0, Math.min(rows.length - 1, place + by))];
  if (at === undefined || at === state.at) return;
  state.at = at;
  show(state.view);
}

export function followAddress() {
  const at = state.data.position.get(Number(/^#episode=(\d+)$/.exec(location.hash)?.[1]));
  if (at !== undefined) {
    Object.assign(state, { at, queue: state.queue.rows.includes(at) ? state.queue : tableQueue(at) });
  }
  const pairs = location.hash === "#pairs" && state.data.pairs.length;
  state.view = at !== undefined ? "episode" : pairs ? "pairs" : "overview";
  emit("place");
}

addEventListener("popstate", () => state.data && followAddress());
