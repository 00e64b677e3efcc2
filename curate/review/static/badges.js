// What stands for an episode in any list: its thumbnail and its marks.

import { el, fill } from "dom";
import { inPanel, isUnsaved, outcomeOf } from "draft";
import { capital } from "format";
import * as source from "source";
import { on, state } from "state";

const SETTLE_MS = 80; // rows that fly past ask the server for nothing
const seen = new Set();

export function thumbnail(at) {
  const [address, image] = [source.thumbnail(at), el("img", { alt: "", decoding: "async", loading: "lazy" })];
  image.onload = () => source.served && seen.add(address);
  image.onerror = () => image.remove();
  if (address && (!source.served || seen.has(address))) image.src = address;
  else if (address) setTimeout(() => image.isConnected && (image.src = address), SETTLE_MS);
  return el("span.thumbnail", image);
}

export function marks(at) {
  return drawMarks(el("span.marks", { at }));
}

function drawMarks(element) {
  const [{ at }, outcome] = [element, outcomeOf(element.at)];
  const badge = (kind, sign, title, panel) =>
    el(
      `span.${kind}${isUnsaved(at, panel) ? ".unsaved" : ""}`,
      { title: title + (isUnsaved(at, panel) ? ", not saved yet" : "") },
      sign,
    );
  return fill(
    element,
    outcome === 1 && badge("success", "✓", "Succeeded", null),
    outcome === 0 && badge("failure", "✕", "Failed", null),
    inPanel(at) && badge("star", "★", `In ${state.panel}`, state.panel),
  );
}

on("marks", () => document.querySelectorAll(".marks").forEach(drawMarks));

/** Why the episode is flagged or unranked, in words. */
export function notes(at) {
  const reasons = state.data.flagged.get(at) ?? [];
  const unranked = state.data.unranked[at];
  return (reasons.length || !unranked ? reasons : [`not ranked: ${unranked}`]).map(capital);
}
