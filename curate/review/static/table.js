// The table of episodes.

import { marks, notes, thumbnail } from "badges";
import { byId, el, fill } from "dom";
import { sortBy } from "filter";
import { count, levelChip, seconds } from "format";
import { openEpisode } from "navigation";
import { on, state } from "state";
import { VirtualList } from "virtual";

const [ROW, HEADING] = [50, 44];
const table = byId("table");
const heading = table.appendChild(el(".table-row.table-heading", { role: "row" }));
const list = new VirtualList(table, ROW, buildRow, HEADING);
const nothing = table.appendChild(el("p.empty", "No episode meets these conditions."));
let columns = [];

function labelColumn(label) {
  return {
    key: label.name,
    title: label.name,
    under: label.unit,
    hint: `${label.description} ${label.prefer} is better.`,
    width: Math.max(100, 7 * Math.min(label.name.length, 24) + 30),
    cell: (at) => [levelChip(label, at), label.format(label.values[at])],
  };
}

function columnsOf(data) {
  const words = (text) => el("span.words", { title: text }, text);
  return [
    {
      key: "episode_index",
      title: "episode",
      width: 126,
      cell: (at) => [thumbnail(at), el("b", String(data.episodes[at]))],
    },
    { key: ":outcome", title: "marks", width: 68, cell: marks },
    {
      key: ":seconds",
      title: "length",
      width: 78,
      cell: (at) => el("span", { title: `${count(data.lengths[at])} frames` }, seconds(data.seconds[at])),
    },
    data.tasks.names.length > 1 && {
      key: "task",
      title: "task",
      width: 220,
      grows: true,
      cell: (at) => words(data.taskOf(at)),
    },
    ...data.labels.map(labelColumn),
    { key: ":notes", title: "notes", width: 170, grows: true, cell: (at) => words(notes(at).join(" · ")) },
  ].filter(Boolean);
}

function buildRow(place) {
  const at = state.rows[place];
  const cells = columns.map(({ key, cell }) => el(key === ":notes" ? ".notes" : "div", { role: "cell" }, cell(at)));
  const row = el(".table-row", { role: "row", ariaRowIndex: place + 2, onclick: () => openEpisode(at) }, cells);
  row.classList.toggle("current", at === state.at);
  return row;
}

function headingCell({ key, title, under, hint = "" }) {
  const ariaSort = state.sort.key === key ? (state.sort.descending ? "descending" : "ascending") : null;
  const button = el(
    "button",
    { onclick: () => sortBy(key), title: hint },
    el("span", title),
    under && el("small", under),
  );
  return el("div", { role: "columnheader", ariaSort }, button);
}

on("data", () => {
  columns = columnsOf(state.data);
  table.style.setProperty(
    "--columns",
    columns.map(({ width, grows }) => (grows ? `minmax(${width}px, 1fr)` : `${width}px`)).join(" "),
  );
  table.style.setProperty("--width", `${columns.reduce((sum, { width }) => sum + width, 0)}px`);
  list.reset(0);
});

on("rows", () => {
  fill(heading, columns.map(headingCell));
  table.ariaRowCount = state.rows.length + 1;
  nothing.hidden = state.rows.length > 0;
  table.scrollTop = 0;
  list.reset(state.rows.length);
});

on("flags", () => list.reset(state.rows.length));

on("place", () => {
  if (state.view !== "overview") return;
  list.reveal(state.rows.indexOf(state.at));
  list.update((row, place) => row.classList.toggle("current", state.rows[place] === state.at));
});
