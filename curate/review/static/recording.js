// One episode's details, unpacked: its clock, its curves, and the anchor moments that its frames matched.

import { curve, floats } from "packing";
import * as source from "source";
import { state } from "state";

/** The place of the value nearest to `wanted`, among rising ones. */
export function nearest(values, wanted) {
  let [low, high] = [0, values.length - 1];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (wanted <= (values[middle] + values[middle + 1]) / 2) high = middle;
    else low = middle + 1;
  }
  return low;
}

function unpackMatches({ anchors, frames, anchor, anchorFrames, weakest }) {
  const [own, which, theirs] = [frames, anchor, anchorFrames].map(floats);
  const moment = (place) => ({ frame: own[place], anchor: anchors[which[place]], anchorFrame: theirs[place] });
  return { weakest: weakest.map(moment), near: (frame) => moment(nearest(own, frame)) };
}

export async function recording(at) {
  const [length, { fps }] = [state.data.lengths[at], state.data];
  const sent = await source.details(at);
  const times = sent.times ? floats(sent.times) : Float64Array.from({ length }, (_, frame) => frame / fps);
  const labels = sent.labels.map((label) => ({
    ...label,
    values: curve(label.values),
    matches: label.matches && unpackMatches(label.matches),
  }));
  const plots = sent.plots.map((plot) => ({
    ...plot,
    curves: plot.curves.map(({ name, values, command }) => ({
      name,
      values: curve(values),
      command: command && curve(command),
    })),
  }));
  return { ...sent, at, length, times, labels, plots, irregular: Boolean(sent.times) };
}
