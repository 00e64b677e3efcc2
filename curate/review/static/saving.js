// Saving the marks, and saying so when that fails.

import { curate, listOption } from "commands";
import { commandLine, dialog, el, toast } from "dom";
import * as draft from "draft";
import { counted } from "format";
import { load } from "loading";
import * as source from "source";
import { emit, state } from "state";

const OUTCOMES = [
  [1, "--succeeded", "success"],
  [0, "--failed", "failure"],
  [null, "--unknown", "no outcome"],
];

export async function save() {
  const sent = draft.pending();
  if (!sent.length || draft.saving.busy) return;
  draft.saving.busy = true;
  emit("marks");
  try {
    const gone = (await source.save(sent)).gone.map((place) => sent[place]);
    const unread = await load().catch((error) => error);
    const next = sent.some(({ panel }) => panel) ? ` Next: curate influence --anchor ${state.panel}` : "";
    if (gone.length) reportGone(gone, sent.length - gone.length);
    else toast(`Saved ${counted(sent.length, "change")}.${unread ? ` But then: ${unread.message}` : next}`);
  } catch (error) {
    reportFailure(error);
  } finally {
    draft.saving.busy = false;
    emit("marks");
  }
}

function inWords({ episode_index, panel, value }) {
  const what = panel ? `${value ? "add to" : "remove from"} ${panel}` : OUTCOMES.find(([own]) => own === value)[2];
  return el("li", `Episode ${episode_index}: ${what}`);
}

function discardButton(text, changes) {
  const onclick = (event) => {
    draft.discard(changes);
    event.target.closest("dialog").close();
  };
  return el("footer", el("button", { onclick }, text));
}

function reportGone(gone, others) {
  dialog(
    `${counted(gone.length, "change")} not saved`,
    el(
      "p",
      `The dataset no longer has these episodes, or their content has changed.${others ? " The other changes are saved." : ""}`,
    ),
    el("ul.changes", gone.map(inWords)),
    discardButton("Discard them", gone),
  );
}

function reportFailure(error) {
  dialog(
    "Not saved",
    el("p.problem", error.message),
    el(
      "p",
      "Your marks stay in this browser until they are saved. While the episodes keep their numbers, these commands store them too:",
    ),
    asCommands(draft.pending()).map(commandLine),
  );
}

export function showUnsaved() {
  const changes = draft.pending();
  dialog("Unsaved changes", el("ul.changes", changes.map(inWords)), discardButton("Discard them all", changes));
}

function asCommands(changes) {
  const numbers = (wanted) => changes.filter((c) => !c.panel && c.value === wanted).map((c) => c.episode_index);
  const lists = OUTCOMES.map(([value, option]) => listOption(option, numbers(value))).filter(Boolean);
  const panels = [...new Set(changes.flatMap(({ panel }) => panel ?? []))].map((panel) => {
    const episodes = [...draft.panelMembers(panel)].map((at) => state.data.episodes[at]);
    return curate(`panel ${panel}`, listOption("--episodes", episodes) || "--delete");
  });
  return lists.length ? [curate("mark", ...lists), ...panels] : panels;
}
