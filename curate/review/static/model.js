// The overview that the server sent, unpacked.

import { aligned, unitText } from "format";
import { floats } from "packing";

const POOL = "(pooled)";

const mapValues = (object, change) => Object.fromEntries(Object.entries(object).map(([k, v]) => [k, change(v)]));

export function unpack(sent) {
  const groupings = mapValues(sent.groupings, ({ names, of }) => ({ names, of: floats(of) }));
  const data = {
    ...sent,
    ...Object.fromEntries(["lengths", "seconds", "marked", "recorded"].map((key) => [key, floats(sent[key])])),
    all: Array.from(sent.episodes.keys()).sort((a, b) => sent.episodes[a] - sent.episodes[b]),
    position: new Map(sent.episodes.map((episode, at) => [episode, at])),
    tasks: groupings.task,
    labels: sent.labels.map((label) => unpackLabel(label, groupings[label.by])),
    panels: new Map(Object.entries(sent.panels).map(([name, members]) => [name, new Set(members)])),
    flagged: new Map(), // the reasons by episode, which come later
    checked: false,
    pairs: sent.pairs.map((table) => ({
      ...table,
      preferred: mapValues(table.preferred, floats),
      rejected: mapValues(table.rejected, floats),
    })),
  };
  data.outcomes = data.marked.map((mark, at) => (Number.isNaN(mark) ? data.recorded[at] : Number(mark !== 0)));
  data.taskOf = (at) => data.tasks.names[data.tasks.of[at]];
  data.columns = columnsOf(data);
  data.find = finder(data);
  return data;
}

function unpackLabel(label, grouping) {
  const edges = new Map(label.edges.map(([group, values]) => [group, floats(values)]));
  const groups = grouping.names.map((name) => (edges.has(name) ? name : POOL));
  const groupOf = (at) => groups[grouping.of[at]];
  const [values, levels] = [floats(label.values), floats(label.levels)];
  const unit = unitText(label.unit);
  return { ...label, unit, values, levels, edges, groupOf, anchors: new Set(label.anchors), format: formatOf(values) };
}

/** Three digits of a typical value, and four where the values lie close together. */
function formatOf(values) {
  const stride = Math.ceil(values.length / 500);
  const sizes = values
    .filter((value, at) => at % stride === 0 && value)
    .map(Math.abs)
    .sort();
  const [lower, middle, upper] = [0.25, 0.5, 0.75].map((share) => sizes[Math.floor(share * sizes.length)]);
  if (values.every((value) => Number.isInteger(value || 0))) return aligned(1, 1);
  const format = aligned(middle, upper - lower < 0.2 * 10 ** Math.floor(Math.log10(middle)) ? 4 : 3);
  return (value) => (value === 0 ? "0" : format(value));
}

/** The numbers that can be sorted, plotted and compared, under the names that `curate select --where` knows. */
function columnsOf(data) {
  const columns = [
    ...data.labels.flatMap((label) => [
      { key: label.name, title: label.name, values: label.values, label },
      { key: `${label.name}_level`, title: `${label.name} level`, values: label.levels, isLevel: true },
    ]),
    { key: "length", title: "length (frames)", values: data.lengths },
    { key: "episode_index", title: "episode", values: data.episodes },
  ];
  return new Map(columns.map((column) => [column.key, column]));
}

/** Where an episode stands now, or undefined. As in panels, content decides, and among exact copies the number. */
function finder(data) {
  let holders;
  return (episode, id) => {
    if (data.ids[data.position.get(episode)] === id) return data.position.get(episode);
    holders ??= new Map(data.ids.map((each, at) => [each, at]).reverse());
    return holders.get(id);
  };
}
