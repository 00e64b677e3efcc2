// Marks that are not saved yet. The browser keeps them through a reload or a crash, and shares them between tabs.
//
// A change is {episode_index, id, panel, value}. With a panel, the value says whether the episode is in it. Without,
// it is the outcome: 1, 0, or null to take a mark back.

import { toast } from "dom";
import { served } from "source";
import { emit, state } from "state";

export const PANEL_NAME = "[a-z][a-z0-9_]{0,63}";

let changes = new Map();
let undoable = [];

export const saving = { busy: false };
export const pending = () => [...changes.values()];

const keyOf = ({ episode_index, id, panel }) => `${episode_index} ${id} ${panel ?? ""}`;
const subject = (at, panel) => ({ episode_index: state.data.episodes[at], id: state.data.ids[at], panel });
const storageKey = () => `curate-draft-${state.data.key}`;

function saved(at, panel) {
  if (panel !== null) return Number(Boolean(state.data.panels.get(panel)?.has(at)));
  return Number.isNaN(state.data.marked[at]) ? null : state.data.marked[at];
}

function current(at, panel) {
  const change = changes.get(keyOf(subject(at, panel)));
  return change ? change.value : saved(at, panel);
}

export const markOf = (at) => current(at, null);
export const inPanel = (at, panel = state.panel) => current(at, panel) === 1;
export const isUnsaved = (at, panel) => changes.has(keyOf(subject(at, panel)));

/** 1, 0 or NaN. A mark overrides the dataset's own success column. */
export const outcomeOf = (at) => (markOf(at) === null ? state.data.recorded[at] : Number(markOf(at) !== 0));

export function panelMembers(panel) {
  const members = new Set(state.data.panels.get(panel));
  for (const change of pending().filter((each) => each.panel === panel)) {
    const at = state.data.find(change.episode_index, change.id);
    if (at !== undefined) members[change.value ? "add" : "delete"](at);
  }
  return members;
}

function put(at, panel, value) {
  const change = { ...subject(at, panel), value };
  // During a save, what is saved is about to change, so even a return to it must be kept.
  if (value === saved(at, panel) && !saving.busy) changes.delete(keyOf(change));
  else changes.set(keyOf(change), change);
  store();
}

export function set(at, panel, value) {
  if (!served || at === null || value === current(at, panel)) return;
  undoable.push({ ...subject(at, panel), value: current(at, panel) });
  put(at, panel, value);
}

export function togglePanel(at) {
  if (!new RegExp(`^${PANEL_NAME}$`).test(state.panel))
    return toast("curate cannot change a panel of that name. Make a new one.");
  set(at, state.panel, Number(!inPanel(at)));
  const doubt = outcomeOf(at) === 0 ? "it failed" : outcomeOf(at) !== 1 && state.data.unranked[at];
  if (inPanel(at) && doubt) toast(`Episode ${state.data.episodes[at]} is in the panel, but ${doubt}.`);
}

/** Returns the episode whose last change was taken back. */
export function undo() {
  const before = undoable.pop();
  const at = before && state.data.find(before.episode_index, before.id);
  if (at !== undefined) put(at, before.panel, before.value);
  return at;
}

export function discard(some) {
  for (const change of some) changes.delete(keyOf(change));
  undoable = [];
  store();
}

/** After the dataset was read: follow renumbered episodes, and forget the changes that it now holds. */
export function reconcile() {
  const before = pending();
  changes = new Map();
  for (const change of before) {
    const at = state.data.find(change.episode_index, change.id);
    const moved = at === undefined ? change : { ...change, ...subject(at, change.panel) };
    if (at === undefined || change.value !== saved(at, change.panel)) changes.set(keyOf(moved), moved);
  }
  store();
}

function store() {
  try {
    if (changes.size) localStorage.setItem(storageKey(), JSON.stringify(pending()));
    else localStorage.removeItem(storageKey());
  } catch {
    // Storage is switched off or full. The warning on leaving still holds.
  }
  emit("marks");
}

export function restore() {
  try {
    changes = new Map(JSON.parse(localStorage.getItem(storageKey()) ?? "[]").map((change) => [keyOf(change), change]));
  } catch {
    // As above.
  }
}

addEventListener("storage", (event) => {
  if (!state.data || event.key !== storageKey()) return;
  restore();
  emit("marks");
});

addEventListener("beforeunload", (event) => {
  if (changes.size) event.preventDefault();
});
