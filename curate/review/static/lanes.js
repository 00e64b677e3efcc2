// An episode's plots, one above the other on one time axis. Clicking or dragging in them seeks.

import { el, fill } from "dom";
import { capital, number, seconds } from "format";
import { axis, colour, draw } from "plotting";
import { nearest } from "recording";

const [LEFT, RIGHT, TOP, TITLE, GAP] = [46, 14, 24, 26, 8];
const COLOURS = 8;

function lanesOf({ labels, plots }) {
  const ofLabel = ({ name, unit, values, producer, matches }) => ({
    title: name,
    unit,
    curves: [{ name: "", values }],
    range: producer === "progress" ? [-0.04, 1.04] : undefined,
    dots: matches?.weakest.map(({ frame }) => frame),
    isLabel: true,
  });
  return [...labels.map(ofLabel), ...plots.map((plot) => ({ ...plot, title: capital(plot.title) }))];
}

const colourOf = (lane, place) => colour(lane.isLabel ? "accent" : `curve-${place % COLOURS}`);

export class Lanes {
  #plot = el(".lanes-plot");
  #head = el(".playhead");
  #alone = null; // the curve that is shown without its neighbours
  #frame = 0;

  /** `focus` is the [start, stop) of frames to point out, if any. */
  constructor(container, episode, { seek, signal, focus }) {
    Object.assign(this, { container, episode, lanes: lanesOf(episode), end: episode.times.at(-1) || 1 });
    const area = el(".lanes-area", { style: { left: `${LEFT}px`, right: `${RIGHT}px` } }, this.#bands(focus), this.#head);
    const seekTo = (event) => {
      const box = area.getBoundingClientRect();
      seek(nearest(episode.times, ((event.clientX - box.left) / box.width) * this.end));
    };
    area.onpointerdown = (event) => {
      area.setPointerCapture(event.pointerId);
      seekTo(event);
    };
    area.onpointermove = (event) => area.hasPointerCapture(event.pointerId) && seekTo(event);
    for (const lane of this.lanes) lane.header = this.#header(lane);
    this.element = el(".lanes", this.#plot, area, this.lanes.map(({ header }) => header));
    fill(container, this.element);
    const resizing = new ResizeObserver(() => requestAnimationFrame(() => this.draw()));
    resizing.observe(container);
    signal.addEventListener("abort", () => {
      resizing.disconnect();
      window.Plotly?.purge(this.#plot);
    });
    this.signal = signal;
  }

  show(frame) {
    this.#frame = frame;
    this.#head.style.left = this.#share(frame);
    for (const { curves } of this.lanes) {
      for (const { reading, values } of curves) reading.data = number(values[Math.floor(frame / this.episode.stride)], 3);
    }
  }

  #share(frame) {
    return `${(100 * this.episode.times[Math.min(frame, this.episode.length - 1)]) / this.end}%`;
  }

  #bands(focus) {
    const { active, length, times, success } = this.episode;
    const band = (kind, first, last, words) =>
      el(`.band.${kind}`, { style: { left: this.#share(first), right: `calc(100% - ${this.#share(last)})` } }, el("span", words));
    const idle = (first, last) => last > first && band("idle", first, last, `idle ${seconds(times[last] - times[first])}`);
    return [
      idle(0, active[0]),
      idle(active[1] - 1, length - 1),
      success > 0 && band("succeeds", success, success, "success"),
      focus && band("focus", focus[0], focus[1] - 1, ""),
    ];
  }

  #header(lane) {
    const entries = lane.curves.map((curve, place) => {
      curve.reading = new Text();
      const onclick = () => {
        this.#alone = this.#alone === curve || lane.curves.length === 1 ? null : curve;
        this.draw();
      };
      const swatch = el("i", { style: { background: colourOf(lane, place) } });
      return (curve.entry = el("button", { onclick, title: "Show only this one" }, swatch, curve.name, el("output", curve.reading)));
    });
    const dotted = lane.curves.some(({ command }) => command) && "dotted: commanded";
    const title = [el("b", lane.title), el("span.muted", [lane.unit, dotted].filter(Boolean).join(" · "))];
    return el("header", { style: { left: `${LEFT}px`, right: `${RIGHT}px` } }, title, entries);
  }

  /** Lanes share the height that there is, down to a least one. Returns each one's top and bottom, in pixels. */
  #arrange() {
    const titles = this.lanes.map(({ header }) => Math.max(TITLE, header.offsetHeight));
    const weights = this.lanes.map(({ curves }) => (curves.length > 2 ? 2 : 1));
    const total = (values) => values.reduce((sum, value) => sum + value, 0);
    const free = this.container.clientHeight - TOP - total(titles) - GAP * titles.length - 4;
    const unit = Math.max(42, Math.min(130, Math.floor(free / total(weights))));
    let bottom = TOP;
    const spans = this.lanes.map(({ header }, place) => {
      header.style.top = `${bottom}px`;
      bottom += titles[place] + unit * weights[place] + GAP;
      return [bottom - GAP - unit * weights[place], bottom - GAP];
    });
    this.element.style.height = `${bottom}px`;
    return [spans, bottom];
  }

  #traces(lane, yaxis) {
    const { times, stride } = this.episode;
    const x = times.filter((_, frame) => frame % stride === 0);
    const alone = lane.curves.includes(this.#alone);
    const traces = lane.curves.flatMap((curve, place) => {
      curve.entry.classList.toggle("faded", alone && curve !== this.#alone);
      if (alone && curve !== this.#alone) return [];
      const trace = (y, line) => ({ type: "scatter", mode: "lines", x, y, yaxis, line: { color: colourOf(lane, place), ...line } });
      const command = curve.command ? [trace(curve.command, { width: 1, dash: "1.5px,2.5px" })] : [];
      return [...command, trace(curve.values, { width: lane.isLabel ? 2 : 1.5 })];
    });
    if (!lane.dots) return traces;
    const y = lane.dots.map((frame) => lane.curves[0].values[Math.floor(frame / stride)]);
    const marker = { color: colour("level-0"), size: 8, line: { width: 1.5, color: colour("card") } };
    return [...traces, { type: "scatter", mode: "markers", x: lane.dots.map((frame) => times[frame]), y, yaxis, marker }];
  }

  async draw() {
    if (this.signal.aborted || !this.lanes.length) return;
    this.show(this.#frame);
    const [spans, height] = this.#arrange();
    const layout = {
      margin: { l: LEFT, r: RIGHT, t: TOP, b: 0 },
      xaxis: axis({ range: [0, this.end], anchor: "free", position: 1, side: "top", ticksuffix: " s", nticks: 12 }),
    };
    const traces = this.lanes.flatMap((lane, place) => {
      const suffix = place ? place + 1 : "";
      const domain = spans[place].map((pixels) => (height - pixels) / (height - TOP)).reverse();
      layout[`yaxis${suffix}`] = axis({ domain, range: lane.range, anchor: "x", nticks: lane.curves.length > 2 ? 5 : 3 });
      return this.#traces(lane, `y${suffix}`);
    });
    await draw(this.#plot, traces, layout, { staticPlot: true });
  }
}
