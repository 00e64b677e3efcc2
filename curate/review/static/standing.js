// Why an episode ranks as it does: its flags, and where each score puts it among its peers.

import { el } from "dom";
import { capital, count, counted, levelChip, shade } from "format";
import { openPair } from "pairs";
import { state } from "state";

const MOST_PAIRS = 8;

export function flags(at) {
  const reasons = state.data.flagged.get(at) ?? [];
  const unranked = state.data.unranked[at];
  const others = reasons.filter((text) => text !== unranked).map(capital);
  const lines = unranked ? [`Not ranked: ${unranked}`, ...others] : others;
  return (
    lines.length > 0 &&
    el(
      "ul.reasons",
      lines.map((line) => el("li", line)),
    )
  );
}

/** Among the ranked episodes that it is binned with. Equal values share the best rank. */
function rank(label, at) {
  const [group, sign] = [label.groupOf(at), label.prefer === "higher" ? 1 : -1];
  let [better, worse, peers] = [0, 0, 0];
  for (let other = 0; other < label.values.length; other++) {
    if (label.levels[other] < 0 || label.groupOf(other) !== group) continue;
    const lead = sign * (label.values[other] - label.values[at]);
    peers++;
    if (lead > 0) better++;
    if (lead < 0) worse++;
  }
  return {
    place: better + 1,
    peers,
    tied: better + worse + 1 < peers,
    share: (peers - 1 + worse - better) / 2 / (peers - 1 || 1),
  };
}

function scoreRow(label, at) {
  const name = el("span.words", { title: `${label.description} ${capital(label.prefer)} is better.` }, label.name);
  const defined = Number.isFinite(label.values[at]);
  const value = el("span.value", label.format(label.values[at]), defined && el("small.muted", ` ${label.unit}`));
  const start = [levelChip(label, at), name, value];
  if (label.levels[at] < 0)
    return el(
      ".score",
      start,
      el("span.muted.words.why-not", defined ? "not ranked" : (label.reasons[at] ?? "no value")),
    );
  const { place, peers, tied, share } = rank(label, at);
  const dot = el(`i.level-${shade(label.levels[at], label.bins)}`, { style: { left: `${100 * share}%` } });
  const words = label.anchors.has(at) ? "trusted" : `${tied ? "=" : ""}${count(place)} of ${count(peers)}`;
  return el(".score", start, el("span.track", dot), el("span.muted.rank", words));
}

export function scores(at) {
  const { labels } = state.data;
  const header = el("header", el("h2", "Scores"), el("span.muted.end", "worst to best, and rank among its peers"));
  return (
    labels.length > 0 &&
    el(
      "section.card.scores",
      header,
      labels.map((label) => scoreRow(label, at)),
    )
  );
}

export function pairsOf(at) {
  return state.data.pairs.map(({ name, preferred, rejected }) => {
    const places = [];
    preferred.at.forEach((better, place) => (better === at || rejected.at[place] === at) && places.push(place));
    const wins = places.filter((place) => preferred.at[place] === at).length;
    const link = (place) => {
      const won = preferred.at[place] === at;
      const other = state.data.episodes[(won ? rejected : preferred).at[place]];
      return el("button", { onclick: () => openPair(name, place) }, `${won ? "over" : "under"} ${other}`);
    };
    const header = el(
      "header",
      el("h2", `${capital(name)} pairs`),
      el("span.muted.end", `preferred in ${count(wins)} of ${counted(places.length, "pair")}`),
    );
    return places.length > 0 && el("section.card", header, el(".row.wrap", places.slice(0, MOST_PAIRS).map(link)));
  });
}
