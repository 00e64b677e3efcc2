// The "look at these first" list.

import { marks, notes, thumbnail } from "badges";
import { curate } from "commands";
import { byId, commandLine, dialog, el, fill } from "dom";
import { count } from "format";
import { openEpisode } from "navigation";
import { served } from "source";
import { on, state } from "state";

const TITLE = "Look at these first";
const MOST_CARDS = 30;

function explainVideoChecks() {
  const words = "Frozen, blurred and badly exposed footage is listed once it is scored, which decodes every video.";
  dialog("Check the footage", el("p", words), commandLine(curate("score", "--attr video")));
}

on("data flags", () => {
  const { flagged, checked, episodes, cameras, columns } = state.data;
  const rows = [...flagged.keys()];
  const open = (at) => () => openEpisode(at, { title: TITLE, rows });
  const card = (at) =>
    el(
      "button.card.flag",
      { onclick: open(at), title: notes(at).join("\n") },
      thumbnail(at),
      el("span", el("b", `Episode ${episodes[at]}`, marks(at)), el("span.words", notes(at).join(" · "))),
    );
  const unchecked = served && cameras.length > 0 && !columns.has("frozen_video");
  const more =
    rows.length > MOST_CARDS &&
    el("button.card.flag.more", { onclick: open(rows[MOST_CARDS]) }, `and ${count(rows.length - MOST_CARDS)} more`);
  byId("flagged").ariaBusy = !checked;
  fill(
    byId("flagged"),
    el(
      "header",
      el("h2", TITLE),
      rows.length
        ? el("span.tag", count(rows.length))
        : el("span.muted", checked ? "No episode stands out." : "Looking…"),
      unchecked && el("button.link", { onclick: explainVideoChecks }, "The footage is not checked yet"),
    ),
    (rows.length > 0 || !checked) && el(".strip", rows.slice(0, MOST_CARDS).map(card), more),
  );
});
