// The bar at the top: the dataset, the views, the panel being picked, and saving.

import { curate } from "commands";
import { byId, choice, commandLine, dialog, el, fill } from "dom";
import * as draft from "draft";
import { count, counted, duration } from "format";
import { showKeys } from "keys";
import { openEpisode, show } from "navigation";
import { save, showUnsaved } from "saving";
import { served } from "source";
import { emit, on, state } from "state";

const NEW_PANEL = "+";

on("data", () => {
  const { name, all, seconds, tasks, robot, format, fps, stale } = state.data;
  const total = duration(seconds.reduce((sum, each) => sum + each, 0));
  const facts = [
    counted(all.length, "episode"),
    total,
    counted(tasks.names.length, "task"),
    robot,
    `${fps} fps`,
    format,
  ];
  document.title = `${name} · curate report`;
  fill(byId("name"), name);
  fill(byId("summary"), facts.filter(Boolean).join(" · "));
  const words = "The episodes changed after they were labelled. The levels here are up to date; to store them:";
  fill(byId("notice"), el("span", words), commandLine(curate("label", "--attr all"))).hidden = !stale.length;
});

on("place", () => {
  const tabs = { overview: "Overview", episode: "Episode", ...(state.data.pairs.length && { pairs: "Pairs" }) };
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== state.view;
  const tab = ([view, text]) => {
    const onclick = () =>
      view === "episode" && state.view === "overview" ? openEpisode(state.at ?? state.rows[0]) : show(view);
    return el("button", { onclick, ariaCurrent: view === state.view ? "page" : null }, text);
  };
  fill(byId("tabs"), Object.entries(tabs).map(tab));
});

on("data marks", () => {
  const keys = el("button.quiet", { onclick: showKeys }, "Keys", el("kbd", "?"));
  const readOnly = el("span.tag", "Read-only copy");
  fill(
    byId("actions"),
    keys,
    (served || state.data.panels.size > 0) && panelChoice(),
    served ? saveButtons() : readOnly,
  );
});

function choosePanel(name) {
  state.panel = name;
  emit("marks");
}

function panelChoice() {
  const drafted = draft.pending().flatMap(({ panel }) => panel ?? []);
  const names = new Set([...state.data.panels.keys(), ...drafted, state.panel]);
  const options = [...names].map((name) => [name, `${name} (${count(draft.panelMembers(name).size)})`]);
  if (served) options.push([NEW_PANEL, "New panel…"]);
  const onchange = (name) => (name === NEW_PANEL ? namePanel() : choosePanel(name));
  return el("label.panel-choice", el("span.star", "★"), choice("Panel", options, state.panel, onchange));
}

function namePanel() {
  const title = "Lower-case letters, digits and _, starting with a letter";
  const input = el("input", { required: true, pattern: draft.PANEL_NAME, title, ariaLabel: "Name", autofocus: true });
  const form = el(
    "form.row",
    { method: "dialog", onsubmit: () => choosePanel(input.value) },
    input,
    el("button.primary", "Create"),
  );
  dialog("New panel", el("p.muted", `${title}.`), form).addEventListener("close", () => emit("marks"));
}

function saveButtons() {
  const [unsaved, { busy }] = [draft.pending().length, draft.saving];
  return [
    unsaved > 0 && el("button.quiet", { id: "unsaved", onclick: showUnsaved }, `${count(unsaved)} unsaved`),
    el(
      "button.primary",
      { id: "save", onclick: save, disabled: busy || !unsaved },
      busy ? "Saving…" : unsaved ? "Save" : "Saved",
    ),
  ];
}
