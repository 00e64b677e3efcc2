// Reading the dataset, at first and whenever it has changed on disk.

import { toast } from "dom";
import * as draft from "draft";
import { updateRows } from "filter";
import { unpack } from "model";
import * as source from "source";
import { emit, on, state } from "state";

export async function load() {
  const sent = await source.overview();
  const [before, data] = [state.data, unpack(sent)];
  const follow = (at) => data.find(before.episodes[at], before.ids[at]);
  state.data = data;
  // Asked for first, so that the server checks the episodes while the table is drawn. A save may overtake it.
  loadFlags(data).catch((error) => data === state.data && !draft.saving.busy && toast(error.message));
  if (before) {
    state.queue = { ...state.queue, rows: state.queue.rows.map(follow).filter((at) => at !== undefined) };
    state.at = follow(state.at) ?? null;
    if (state.at === null && state.view === "episode") state.view = "overview";
    if (!data.pairs.length && state.view === "pairs") state.view = "overview";
  } else if (source.served) draft.restore();
  if (!before)
    state.panel = draft.pending().find(({ panel }) => panel)?.panel ?? [...data.panels.keys()][0] ?? state.panel;
  state.rows = [];
  emit("data");
  updateRows();
  if (source.served) draft.reconcile();
  emit("place");
}

async function loadFlags(data) {
  Object.assign(data, { flagged: new Map(await source.flagged(data.version)), checked: true });
  if (data !== state.data) return;
  if (state.sort.key === ":notes" || state.conditions.some(({ kind }) => kind?.endsWith("flagged"))) updateRows();
  emit("flags");
}

let checking = false;

async function catchUp() {
  if (!source.served || !state.data || checking || draft.saving.busy) return;
  checking = true;
  try {
    if ((await source.version()) === state.data.version) return;
    toast("The dataset has changed. Reading it again…");
    await load();
  } catch (error) {
    toast(error.message);
  } finally {
    checking = false;
  }
}

on("suspect", catchUp);
addEventListener("focus", catchUp);
