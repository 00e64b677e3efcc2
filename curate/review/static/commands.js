// The curate commands that do what the page shows.

import { rule } from "filter";
import { state } from "state";

const LONGEST_WHERE = 2000;
const RANGES_IN_ONE_OPTION = 5000; // Linux refuses an argument of 128 kB

/** Such as --episodes 0-9,14. */
export function listOption(option, episodes) {
  const runs = [];
  for (const episode of [...episodes].sort((a, b) => a - b)) {
    if (runs.at(-1)?.[1] === episode - 1) runs.at(-1)[1] = episode;
    else runs.push([episode, episode]);
  }
  const ranges = runs.map(([first, last]) => (first === last ? first : `${first}-${last}`));
  const options = [];
  while (ranges.length) options.push(`${option} ${ranges.splice(0, RANGES_IN_ONE_OPTION).join(",")}`);
  return options.join(" ");
}

/** A saved report does not know where its reader keeps the dataset, so its commands run in the dataset's folder. */
export const curate = (verb, ...options) => ["curate", verb, state.data.path, ...options].filter(Boolean).join(" ");

export function selectCommand() {
  const { data, conditions, rows } = state;
  const rules = conditions.map((condition) => rule(condition));
  const clauses = rules.flatMap((each) => each.where || []).join(" and ");
  const where = clauses.length <= LONGEST_WHERE && clauses;
  const complete = where && rules.every((each) => each.where);
  const episodes =
    !complete &&
    listOption(
      "--episodes",
      rows.map((at) => data.episodes[at]),
    );
  return curate("select", complete && `--where "${where}"`, episodes);
}
