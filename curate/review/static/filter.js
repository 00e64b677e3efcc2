// Which episodes are listed, and in what order. Filters go by what is saved, as `curate select` does.
//
// A condition is {key, op, value} for a number, or {kind, value} for the others. Each becomes a rule with a `test`, its
// `words`, and a `where` if `curate select --where` can say the same.

import { shorten } from "format";
import { emit, state } from "state";

export const OPERATORS = {
  ">=": { sign: "≥", holds: (a, b) => a >= b },
  "<=": { sign: "≤", holds: (a, b) => a <= b },
  "==": { sign: "=", holds: (a, b) => a === b },
  ">": { sign: ">", holds: (a, b) => a > b },
  "<": { sign: "<", holds: (a, b) => a < b },
};

// Other text never enters a command, since no quoting is safe in every shell: its episodes are listed instead.
const PLAIN_NAME = /^(?!(and|or|not|in|true|false)$)[a-z][a-z0-9_]*$/;
const PLAIN_TEXT = /^[A-Za-z0-9 .,:;_()+=/-]{1,200}$/;
const MOST_TASKS = 4;

export const SETS = {
  flagged: (data) => ({ words: "to look at first", test: (at) => data.flagged.has(at) }),
  unflagged: (data) => ({ words: "nothing to look at", test: (at) => !data.flagged.has(at) }),
  succeeded: (data) => ({ words: "succeeded", test: (at) => data.outcomes[at] === 1, where: "success == 1" }),
  failed: (data) => ({ words: "failed", test: (at) => data.outcomes[at] === 0, where: "success == 0" }),
  unfailed: (data) => ({ words: "not failed", test: (at) => data.outcomes[at] !== 0 }),
  unmarked: (data) => ({ words: "outcome unknown", test: (at) => Number.isNaN(data.outcomes[at]) }),
  ranked: (data) => ({ words: "ranked", test: (at) => !data.unranked[at] }),
  unranked: (data) => ({ words: "not ranked", test: (at) => Boolean(data.unranked[at]) }),
};

function comparison(data, { key, op, value }) {
  const { values, title } = data.columns.get(key);
  const bound = data.columns.get(key).label ? Math.fround(value) : value; // numpy compares in the column's precision
  return {
    words: `${title} ${OPERATORS[op].sign} ${value}`,
    test: (at) => OPERATORS[op].holds(values[at], bound),
    where: PLAIN_NAME.test(key) && `${key} ${op} ${value}`,
  };
}

function amongTasks({ tasks }, words, fits) {
  const chosen = tasks.names.map(fits);
  const texts = tasks.names.filter((_, number) => chosen[number]);
  const quoted = texts.map((text) => `'${text}'`);
  const sayable = texts.length <= MOST_TASKS && texts.every((text) => PLAIN_TEXT.test(text));
  const distinct = !tasks.names.some((text) => text.endsWith("\0")); // numpy would drop that character
  const where = texts.length === 1 ? `task == ${quoted[0]}` : `task in [${quoted.join(", ")}]`;
  return { words, test: (at) => chosen[tasks.of[at]], where: sayable && distinct && where };
}

export function rule(condition, data = state.data) {
  const { kind, value } = condition;
  if (!kind) return comparison(data, condition);
  if (kind === "task") return amongTasks(data, `task: ${shorten(value, 40)}`, (text) => text === value);
  if (kind === "search") return amongTasks(data, value, (text) => text.toLowerCase().includes(value.toLowerCase()));
  if (kind === "panel") return { words: `in ${value}`, test: (at) => Boolean(data.panels.get(value)?.has(at)) };
  return SETS[kind](data);
}

/** A new condition replaces one of its own sort. */
export function addConditions(...added) {
  const alike = (a, b) => a.kind === b.kind && a.key === b.key && a.op === b.op;
  setConditions([...state.conditions.filter((old) => !added.some((each) => alike(old, each))), ...added]);
}

export function setConditions(conditions) {
  state.conditions = conditions;
  updateRows();
}

/** A label's first click puts the best on top. */
export function sortBy(key) {
  const first = state.data.columns.get(key)?.label?.prefer === "higher";
  state.sort = { key, descending: state.sort.key === key ? !state.sort.descending : first };
  listRows();
}

export function updateRows() {
  state.conditions = state.conditions.filter(({ kind, key }) => kind || state.data.columns.has(key));
  listRows();
  emit("filter");
}

function listRows() {
  const { data } = state;
  const rules = state.conditions.map((condition) => rule(condition));
  state.rows = sorted(
    data,
    data.all.filter((at) => rules.every(({ test }) => test(at))),
  );
  emit("rows");
}

/** A key with a colon is the table's own, which no label can have. */
function sortValues(data, key) {
  if (key === ":outcome") return data.outcomes;
  if (key === ":seconds") return data.seconds;
  if (key === ":notes") {
    const order = new Float32Array(data.all.length).fill(NaN);
    [...data.flagged.keys()].forEach((at, place) => (order[at] = place));
    return order;
  }
  if (key !== "task") return data.columns.get(key)?.values ?? data.episodes;
  const places = new Map([...data.tasks.names].sort().map((text, place) => [text, place]));
  return data.tasks.of.map((number) => places.get(data.tasks.names[number]));
}

/** In either direction the unranked come after the ranked, and those without a value last. */
function sorted(data, rows) {
  const [values, sign] = [sortValues(data, state.sort.key), state.sort.descending ? -1 : 1];
  const levels = data.columns.get(state.sort.key)?.label?.levels;
  const tiers = [[], [], []];
  for (const at of rows) tiers[Number.isNaN(values[at]) ? 2 : levels?.[at] < 0 ? 1 : 0].push(at);
  for (const tier of tiers.slice(0, 2)) tier.sort((a, b) => sign * (values[a] - values[b]));
  return tiers[0].concat(tiers[1], tiers[2]);
}
