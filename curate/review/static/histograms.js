// Each score's distribution, with its bin edges.

import { curate } from "commands";
import { byId, commandLine, el, fill } from "dom";
import { addConditions } from "filter";
import { count, shade, shorten } from "format";
import { axis, Chart, colour, rounded, SHADES } from "plotting";
import { on, state } from "state";

const FENCE = 6; // interquartile ranges; values beyond are counted in the outermost bars
const MOST_GROUPS = 3;
let charts = [];

function binning(label) {
  const sorted = label.values.filter(Number.isFinite).sort();
  const [least, lower, upper, most] = [0, 0.25, 0.75, 1].map(
    (share) => sorted[Math.round(share * (sorted.length - 1))] ?? 0,
  );
  const reach = FENCE * (upper - lower) || Infinity;
  const [low, high] = [Math.max(least, lower - reach), Math.min(most, upper + reach)];
  const beyond = sorted.filter((value) => value < low || value > high).length;
  const bars = Math.max(20, Math.min(48, Math.round(2.5 * Math.sqrt(sorted.length))));
  if (high === low || (!beyond && high - low < bars && sorted.every(Number.isInteger))) {
    return { start: low - 0.5, width: 1, bars: high - low + 1, beyond };
  }
  return { start: low, width: (high - low) / bars, bars, beyond };
}

/** The sets of edges that the listed episodes were binned by. */
function edgesInUse(label) {
  const groups = new Set();
  for (const at of state.rows) if (label.levels[at] >= 0) groups.add(label.groupOf(at));
  return [...label.edges].filter(([group]) => groups.has(group));
}

function caption(label, edges, beyond) {
  const list = (values) => Array.from(values.toSorted(), label.format).join(", ");
  const named = ([group, values]) =>
    el("div", `Bin edges ${list(values)}`, label.edges.size > 1 && ` for ${shorten(group, 28)}`);
  const many = `${count(edges.length)} sets of edges, by ${label.by}. Filter to one to see its own.`;
  return [
    edges.length > MOST_GROUPS ? el("div", many) : edges.map(named),
    beyond > 0 && el("div", `${count(beyond)} off the scale, counted at its end`),
  ];
}

function figure(label, { start, width, bars }, edges) {
  const barOf = (at) => Math.max(0, Math.min(bars - 1, Math.floor((label.values[at] - start) / width)));
  const counts = new Map([...SHADES, "hidden"].map((key) => [key, new Array(bars).fill(0)]));
  const hidden = counts.get("hidden");
  for (const at of state.data.all) if (Number.isFinite(label.values[at])) hidden[barOf(at)]++;
  for (const at of state.rows) {
    if (!Number.isFinite(label.values[at])) continue;
    counts.get(shade(label.levels[at], label.bins))[barOf(at)]++;
    hidden[barOf(at)]--;
  }
  const x = hidden.map((_, bar) => start + (bar + 0.5) * width);
  const traces = [...counts].map(([key, y]) => {
    const marker = { color: colour(key === "hidden" ? "grid" : `level-${key}`), line: { width: 0 } };
    return {
      type: "bar",
      x,
      y,
      marker,
      width: 0.88 * width,
      hoverinfo: "none",
      unselected: { marker: { opacity: 1 } },
    };
  });
  const line = { color: colour("text"), width: 1, dash: "2px,2px" };
  const lines = edges.length > MOST_GROUPS ? [] : edges.flatMap(([, values]) => [...values]);
  const layout = {
    barmode: "stack",
    dragmode: "select",
    selectdirection: "h",
    selections: [],
    margin: { l: 30, r: 12, t: 4, b: 20 },
    xaxis: axis({
      range: [start, start + bars * width],
      showgrid: false,
      nticks: 7,
      showline: true,
      linecolor: colour("line"),
      fixedrange: false,
    }),
    yaxis: axis({ nticks: 3, showgrid: false, fixedrange: true, rangemode: "tozero" }),
    shapes: lines.map((edge) => ({
      type: "line",
      x0: edge,
      x1: edge,
      yref: "paper",
      y0: 0,
      y1: 1,
      line,
      opacity: 0.7,
    })),
  };
  return [traces, layout, { showAxisDragHandles: false }];
}

/** A drag that reaches an end of the axis leaves that side open. */
function filterTo(label, { start, width, bars }, [from, to]) {
  const bound = (op, value) => ({ key: label.name, op, value: rounded(value, bars * width) });
  const [hasLow, hasHigh] = [from > start + width / 2, to < start + (bars - 0.5) * width];
  addConditions(...[hasLow && bound(">=", from), hasHigh && bound("<=", to)].filter(Boolean));
}

function card(label) {
  const [plot, footer] = [el(".plot"), el("footer.muted")];
  let bins;
  const redraw = () => {
    bins ??= binning(label);
    const edges = edgesInUse(label);
    fill(footer, caption(label, edges, bins.beyond));
    return figure(label, bins, edges);
  };
  charts.push(
    new Chart(plot, redraw, { plotly_selected: (event) => event?.range && filterTo(label, bins, event.range.x) }),
  );
  const unit = [label.unit, label.approximate && "approximate"].filter(Boolean).join(", ");
  const title = [el("h2", label.name), el("span.muted", unit), el("span.muted.end", `${label.prefer} is better`)];
  return el("section.card.histogram", el("header", { title: label.description }, title), plot, footer);
}

function invitation() {
  const words = "Scores and their levels appear here, and in the table. This page follows when they are stored.";
  return el(
    "section.card.invitation",
    el("h2", "Nothing is scored yet"),
    el("p.muted", words),
    commandLine(curate("score", "--attr jerk,speed,idle_start")),
  );
}

on("data", () => {
  for (const chart of charts) chart.dispose();
  charts = [];
  fill(byId("histograms"), state.data.labels.length ? state.data.labels.map(card) : invitation());
});

on("filter look", () => charts.forEach((chart) => chart.refresh()));
