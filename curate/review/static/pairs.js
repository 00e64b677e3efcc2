// The preference pairs.

import { thumbnail } from "badges";
import { comparison } from "comparison";
import { byId, choice, el, fill } from "dom";
import { capital, count, number } from "format";
import { show } from "navigation";
import { on, state } from "state";
import { VirtualList } from "virtual";

const SIDES = { preferred: "good", rejected: "bad" };
const chosen = { name: null, place: 0 };
const list = new VirtualList(byId("pair-list"), 52, buildRow);
let showing = null;

const table = () => state.data.pairs.find(({ name }) => name === chosen.name) ?? state.data.pairs[0];
const size = (pairs) => pairs?.preferred.at.length ?? 0;

function buildRow(place) {
  const [better, worse] = Object.keys(SIDES).map((side) => table()[side].at[place]);
  const words = el("b", `${state.data.episodes[better]}`, el("span.muted", " over "), `${state.data.episodes[worse]}`);
  const scores = el(
    "small.muted",
    Object.keys(SIDES)
      .map((side) => number(table()[side].score[place], 2))
      .join(" against "),
  );
  const row = el(
    ".rail-row",
    { onclick: () => openPair(table().name, place) },
    thumbnail(better),
    el("span", words, scores),
  );
  row.classList.toggle("current", place === chosen.place);
  return row;
}

export function openPair(name, place) {
  const other = name !== table().name;
  Object.assign(chosen, { name, place });
  if (other) drawList();
  show("pairs");
}

export function stepPair(by) {
  const place = Math.max(0, Math.min(size(table()) - 1, chosen.place + by));
  if (place !== chosen.place) openPair(table().name, place);
}

function drawList() {
  const options = state.data.pairs.map((pairs) => [pairs.name, `${pairs.name}: ${count(size(pairs))} pairs`]);
  const menu = options.length > 1 && choice("Table of pairs", options, table().name, (name) => openPair(name, 0));
  chosen.place = Math.max(0, Math.min(chosen.place, size(table()) - 1));
  fill(byId("pair-tables"), menu || (options.length > 0 && capital(options[0][1])));
  list.reset(size(table()));
}

function drawPair() {
  if (showing) state.player = null;
  showing?.abort();
  showing = state.view === "pairs" ? new AbortController() : null;
  if (!showing) return;
  const [pairs, { place }] = [table(), chosen];
  const sides = Object.entries(SIDES).map(([side, tone]) => {
    const { at, start, length, score } = pairs[side];
    const remark = `score ${number(score[place], 3)}`;
    return { at: at[place], start: start[place], length: length[place], title: capital(side), tone, remark };
  });
  const { element, player } = comparison(sides, showing.signal);
  const about = Object.entries(pairs.about)
    .map(([key, value]) => `${key.replaceAll("_", " ")}: ${value}`)
    .join(" · ");
  const header = el(
    "header",
    el("h2", `Pair ${count(place + 1)} of ${count(size(pairs))}`),
    el("span.muted.words", { title: about }, about),
  );
  fill(byId("pair"), header, element);
  (state.player = player).play();
  list.reveal(place);
  list.update((row, own) => row.classList.toggle("current", own === place));
}

on("data", drawList);
on("place look", drawPair);
