// The controls above the table, and the command below it.

import { selectCommand } from "commands";
import { byId, choice, commandLine, dialog, el, fill } from "dom";
import { pending } from "draft";
import { addConditions, OPERATORS, rule, setConditions, SETS } from "filter";
import { count, counted, shorten } from "format";
import { openEpisode } from "navigation";
import { served } from "source";
import { on, state } from "state";

const MOST_TASKS_LISTED = 200;

const [tally, chips, menus] = [el("h2", { id: "tally" }), el(".chips"), el(".row")];
const search = el("input", { type: "search", ariaLabel: "Search", oninput: searchTasks, onkeydown: jump });
fill(byId("filters"), tally, chips, search, menus);

const typedEpisode = () =>
  /^\s*\d+\s*$/.test(search.value) ? state.data.position.get(Number(search.value)) : undefined;

function searchTasks() {
  const others = state.conditions.filter(({ kind }) => kind !== "search");
  const searching = search.value.trim() && typedEpisode() === undefined;
  setConditions(searching ? [...others, { kind: "search", value: search.value.trim() }] : others);
}

function jump(event) {
  if (event.key !== "Enter" || typedEpisode() === undefined) return;
  openEpisode(typedEpisode());
  search.value = "";
  search.blur();
}

/** A menu that adds the chosen condition. */
function menu(title, conditions) {
  const options = [["", title], ...conditions.map(([, words], place) => [place, words])];
  const select = choice(title, options, "", (place) => {
    select.value = "";
    addConditions(conditions[place][0]);
  });
  return select;
}

function askForComparison() {
  const columns = [...state.data.columns.values()];
  const first = columns.find(({ isLevel }) => isLevel) ?? columns[0];
  const key = choice(
    "Column",
    columns.map(({ key, title }) => [key, title]),
    first.key,
  );
  const op = choice(
    "Comparison",
    Object.entries(OPERATORS).map(([op, { sign }]) => [op, sign]),
    ">=",
  );
  const value = el("input", { type: "number", step: "any", required: true, ariaLabel: "Value", autofocus: true });
  const onsubmit = () => addConditions({ key: key.value, op: op.value, value: value.valueAsNumber });
  const form = el("form.row", { method: "dialog", onsubmit }, key, op, value, el("button.primary", "Add"));
  dialog(
    "Keep episodes where",
    form,
    el("p.muted", "Dragging across a chart filters too. Unranked episodes have level -1."),
  );
}

on("data", () => {
  const { data } = state;
  const sets = Object.entries(SETS).map(([kind, make]) => [{ kind }, make(data).words]);
  const panels = [...data.panels.keys()].map((value) => [{ kind: "panel", value }, `in ${value}`]);
  const tasks = data.tasks.names.map((value) => [{ kind: "task", value }, shorten(value, 90)]);
  search.placeholder = tasks.length > 1 ? "Task or episode number" : "Go to episode number";
  fill(
    menus,
    tasks.length > 1 && tasks.length <= MOST_TASKS_LISTED && menu("Task", tasks),
    menu("Show", [...sets, ...panels]),
    el("button", { onclick: askForComparison }, "+ Condition"),
  );
});

function chip(condition) {
  const { words } = rule(condition);
  const onclick = () => setConditions(state.conditions.filter((each) => each !== condition));
  return el("button.chip", { onclick, ariaLabel: `Remove: ${words}` }, words, el("span", "✕"));
}

on("rows", () => {
  const { rows, conditions, data } = state;
  fill(tally, conditions.length ? `${count(rows.length)} of ` : "", counted(data.all.length, "episode"));
  fill(chips, conditions.filter(({ kind }) => kind !== "search").map(chip));
  const where = !served && el("span.muted", "In the dataset's folder");
  fill(byId("command"), where, rows.length > 0 && commandLine(selectCommand()), caveat).hidden = !rows.length;
});

const caveat = el("span.muted", { hidden: true }, "Unsaved marks do not count yet");
on("marks", () => (caveat.hidden = !pending().length));
