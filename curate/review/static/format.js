// Numbers and levels, for people.

import { el } from "dom";

export const UNRANKED = -1;

export function number(value, digits = 4) {
  if (!Number.isFinite(value)) return "–";
  const size = Math.abs(value);
  if (size >= 1e7 || (size && size < 1e-3)) return value.toExponential(digits - 2);
  return String(size >= 10 ** digits ? Math.round(value) : Number(value.toPrecision(digits)));
}

/** A format with the same decimals for all values, enough to tell apart those of about this size. */
export function aligned(size, digits = 3) {
  const decimals = digits - 1 - Math.floor(Math.log10(size || 1));
  if (decimals > 5 || size >= 1e6) return (value) => number(value, digits);
  const fixed = (value) => value.toFixed(Math.max(0, decimals)).replace(/^-(?=[0.]*$)/, "");
  return (value) => (Math.abs(value) < 1e7 ? fixed(value) : number(value, digits));
}

export const unitText = (unit) => unit.replaceAll("^2", "²").replaceAll("^3", "³");
export const count = (amount) => amount.toLocaleString("en");
export const counted = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;
export const seconds = (value) => `${value.toFixed(1)} s`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const shorten = (text, width) => (text.length > width ? `${text.slice(0, width - 1)}…` : text);
export const cameraName = (key) => key.replace(/^observation\.(images?\.)?/, "");

export function duration(total) {
  if (total < 120) return `${Math.round(total)} s`;
  return total < 7200 ? `${Math.round(total / 60)} min` : `${(total / 3600).toFixed(1)} h`;
}

/** One of four colours, from worst to best, or "none". */
export const shade = (level, bins) => (level < 0 ? "none" : Math.round((3 * level) / (bins - 1)));

export function levelChip(label, at) {
  const level = label.levels[at];
  const unranked = level === UNRANKED ? "Not ranked" : "No value";
  const title = level < 0 ? unranked : `Level ${level}, where 0 is the worst and ${label.bins - 1} the best`;
  return el(`span.level.level-${shade(level, label.bins)}`, { title }, level < 0 ? "–" : String(level));
}
