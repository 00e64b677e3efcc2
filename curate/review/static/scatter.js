// One score against another, or against length.

import { byId, choice, el, fill } from "dom";
import { addConditions } from "filter";
import { count, shade } from "format";
import { openEpisode } from "navigation";
import { axis, Chart, colour, rounded, SHADES } from "plotting";
import { on, state } from "state";

const MOST_POINTS = 1500;
const GRID = [56, 36]; // with more points, one in each cell is drawn: every outlier stays
const FEWEST_TO_CORRELATE = 10;

const keys = { x: "length", y: null };
const [menus, plot, footer] = [el("header"), el(".plot"), el("footer.muted")];
fill(byId("scatter"), menus, plot, footer);

function extent(rows, values) {
  let [low, high] = [Infinity, -Infinity];
  for (const at of rows) [low, high] = [Math.min(low, values[at]), Math.max(high, values[at])];
  return [low, high - low || 1];
}

function thinned(rows, x, y) {
  if (rows.length <= MOST_POINTS) return rows;
  const [[left, width], [bottom, height], cells] = [extent(rows, x), extent(rows, y), new Map()];
  for (const at of rows) {
    cells.set(
      Math.floor(((x[at] - left) / width) * GRID[0]) * 1000 + Math.floor(((y[at] - bottom) / height) * GRID[1]),
      at,
    );
  }
  return [...cells.values()];
}

/** Centred on 0. Ties share their mean rank. */
function ranks(rows, values) {
  const sorted = Float64Array.from(rows, (at) => values[at]).sort();
  const rankOf = new Map();
  for (let first = 0, last = 0; last < sorted.length; last++) {
    if (sorted[last] === sorted[last + 1]) continue;
    rankOf.set(sorted[last], (first + last + 1 - sorted.length) / 2);
    first = last + 1;
  }
  return rows.map((at) => rankOf.get(values[at]));
}

function rankCorrelation(rows, x, y) {
  const [a, b] = [ranks(rows, x), ranks(rows, y)];
  const dot = (first, second) => first.reduce((sum, value, place) => sum + value * second[place], 0);
  return rows.length < FEWEST_TO_CORRELATE ? NaN : dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b));
}

function figure() {
  const { columns, episodes } = state.data;
  const [{ values: x }, { values: y, label }] = [columns.get(keys.x), columns.get(keys.y)];
  const rows = state.rows.filter((at) => Number.isFinite(x[at]) && Number.isFinite(y[at]));
  const [shown, rho] = [thinned(rows, x, y), rankCorrelation(rows, x, y)];
  const remarks = [
    Number.isFinite(rho) && `Rank correlation ${rho < 0 ? "−" : "+"}${Math.abs(rho).toFixed(2)}`,
    shown.length < rows.length
      ? `${count(shown.length)} points stand for ${count(rows.length)}`
      : "click to open, drag to filter",
  ];
  fill(footer, remarks.filter(Boolean).join(" · "));
  const traces = SHADES.map((key) => {
    const own = shown.filter((at) => (label ? shade(label.levels[at], label.bins) : 3) === key);
    return {
      type: "scatter",
      mode: "markers",
      x: own.map((at) => x[at]),
      y: own.map((at) => y[at]),
      customdata: own.map((at) => episodes[at]),
      hovertemplate: "Episode %{customdata}: %{y:.4~g}<extra></extra>",
      marker: {
        color: colour(`level-${key}`),
        size: shown.length > 300 ? 5 : 8,
        line: { width: 0.6, color: colour("card") },
      },
    };
  });
  const layout = { dragmode: "select", selections: [], hovermode: "closest", margin: { l: 42, r: 12, t: 6, b: 22 } };
  return [
    traces,
    { ...layout, xaxis: axis({ nticks: 7 }), yaxis: axis({ nticks: 6 }) },
    { showAxisDragHandles: false },
  ];
}

function filterTo(range) {
  const bounds = (key, [from, to]) =>
    [
      [">=", from],
      ["<=", to],
    ].map(([op, value]) => ({ key, op, value: rounded(value, to - from) }));
  addConditions(...bounds(keys.x, range.x), ...bounds(keys.y, range.y));
}

const chart = new Chart(plot, figure, {
  plotly_click: (event) => openEpisode(state.data.position.get(event.points[0].customdata)),
  plotly_selected: (event) => event?.range && filterTo(event.range),
});

on("data", () => {
  const { columns, labels } = state.data;
  if (!columns.has(keys.y) || !columns.has(keys.x)) {
    const telling = labels.find(({ name }) => !["speed", "completion_time"].includes(name)) ?? labels[0]; // those are length
    Object.assign(keys, telling ? { x: "length", y: telling.name } : { x: "episode_index", y: "length" });
  }
  const options = [...columns.values()].filter(({ isLevel }) => !isLevel).map(({ key, title }) => [key, title]);
  const menu = (side) =>
    choice(`${side} axis`, options, keys[side], (key) => {
      keys[side] = key;
      chart.refresh();
    });
  fill(menus, menu("y"), el("span.muted", "against"), menu("x"));
});

on("filter look", () => chart.refresh());
