// Plotly, loaded once the table is up. It is given numbers only, since it would read text as markup.

import { el } from "dom";
import { plotlyAddress } from "source";
import { emit } from "state";

export const SHADES = ["none", 0, 1, 2, 3];

export const breathe = () => new Promise((resume) => setTimeout(resume));

let loading;

export function plotly() {
  loading ??= plotlyAddress().then(
    (src) =>
      new Promise((resolve, reject) => {
        const { nonce } = document.querySelector("script[nonce]");
        const onerror = () => reject(new Error("The plotting library did not load."));
        document.head.append(el("script", { nonce, src, onload: () => resolve(window.Plotly), onerror }));
      }),
  );
  return loading;
}

const colours = new Map();

export function colour(name) {
  if (!colours.has(name)) colours.set(name, getComputedStyle(document.body).getPropertyValue(`--${name}`).trim());
  return colours.get(name);
}

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  colours.clear();
  emit("look");
});

export const axis = (more) => ({
  gridcolor: colour("grid"),
  zeroline: false,
  exponentformat: "SI",
  ticklabelstandoff: 3,
  ...more,
});

export async function draw(element, traces, layout, config) {
  const Plotly = await plotly();
  const font = { family: getComputedStyle(document.body).fontFamily, size: 10.5, color: colour("muted") };
  const hoverlabel = {
    bgcolor: colour("text"),
    bordercolor: colour("text"),
    font: { ...font, size: 12, color: colour("card") },
  };
  const common = { paper_bgcolor: "rgba(0,0,0,0)", plot_bgcolor: "rgba(0,0,0,0)", showlegend: false, font, hoverlabel };
  if (!element.isConnected || !element.clientWidth) return false;
  const size = { width: element.clientWidth, height: element.clientHeight };
  await Plotly.react(
    element,
    traces,
    { ...common, ...size, ...layout },
    { displayModeBar: false, doubleClick: false, ...config },
  );
  return true;
}

/** Draws a chart when it is in sight and out of date, and one chart at a time, so that the page keeps answering. */
export class Chart {
  static #queue = Promise.resolve();
  #stale = true;
  #inSight = false;
  #queued = false;

  /** `figure` returns traces and a layout. `listeners` are for Plotly's events. */
  constructor(element, figure, listeners) {
    Object.assign(this, { element, figure, listeners });
    const onSight = (entries) => this.#schedule((this.#inSight = entries.at(-1).isIntersecting));
    const onSize = () => element.clientWidth && element.clientWidth !== element.layout?.width && this.refresh();
    this.observers = [new IntersectionObserver(onSight), new ResizeObserver(onSize)];
    for (const observer of this.observers) observer.observe(element);
  }

  refresh() {
    this.#stale = true;
    this.#schedule();
  }

  dispose() {
    for (const observer of this.observers) observer.disconnect();
    this.#inSight = false;
    window.Plotly?.purge(this.element);
  }

  #schedule() {
    if (this.#queued || !this.#stale || !this.#inSight) return;
    this.#queued = true;
    Chart.#queue = Chart.#queue
      .then(plotly)
      .then(breathe)
      .then(() => this.#draw())
      .catch(reportError);
  }

  async #draw() {
    this.#queued = false;
    if (!this.#inSight) return;
    this.#stale = false;
    if (!(await draw(this.element, ...this.figure()))) return void (this.#stale = true);
    for (const [name, listener] of Object.entries(this.listeners)) this.element.on(name, listener);
    this.listeners = {};
  }
}

/** The bound of a dragged range, with no more digits than a hand can mean. */
export function rounded(value, span) {
  const digits = 2 - Math.floor(Math.log10(span || 1));
  return Number((Math.round(value * 10 ** digits) / 10 ** digits).toPrecision(12));
}
