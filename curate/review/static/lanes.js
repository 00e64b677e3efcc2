// An episode's plots, one above the other on one time axis. Clicking or dragging in them seeks.

import { el, fill } from "dom";
import { aligned, capital, seconds } from "format";
import { axis, colour, draw } from "plotting";
import { nearest } from "recording";

// In pixels: the margins of the plots, the right one holding the legends, and the parts of a lane.
const [LEFT, RIGHT, TOP, BOTTOM] = [46, 168, 22, 18];
const [TITLE, ENTRY, LEAST_UNIT, MOST_UNIT] = [26, 15, 40, 170];
const COLOURS = 8;

function lanesOf({ labels, plots }) {
  const ofLabel = ({ name, unit, values, producer, matches }) => ({
    title: name,
    unit,
    curves: [{ name: "at this frame", values }],
    range: producer === "progress" ? [-0.04, 1.04] : undefined,
    dots: matches?.weakest.map(({ frame }) => frame),
    isLabel: true,
  });
  const ordered = labels.toSorted((a, b) => (b.producer === "progress") - (a.producer === "progress"));
  return [...ordered.map(ofLabel), ...plots.map((plot) => ({ ...plot, title: capital(plot.title) }))];
}

const largest = (values) => values.reduce((most, value) => Math.max(most, Math.abs(value) || 0), 0);
const colourOf = (lane, place) => colour(lane.isLabel ? "accent" : `curve-${place % COLOURS}`);

export class Lanes {
  #plot = el(".lanes-plot");
  #head = el(".playhead");
  #alone = null; // the curve that is shown without its neighbours
  #frame = 0;

  /** `focus` is the [start, stop) of frames to point out, if any. */
  constructor(container, episode, { seek, signal, focus }) {
    Object.assign(this, { container, episode, lanes: lanesOf(episode), end: episode.times.at(-1) || 1 });
    const area = el(
      ".lanes-area",
      { style: { left: `${LEFT}px`, right: `${RIGHT}px` } },
      this.#bands(focus),
      this.#head,
    );
    const seekTo = (event) => {
      const box = area.getBoundingClientRect();
      seek(nearest(episode.times, ((event.clientX - box.left) / box.width) * this.end));
    };
    area.onpointerdown = (event) => {
      area.setPointerCapture(event.pointerId);
      seekTo(event);
    };
    area.onpointermove = (event) => area.hasPointerCapture(event.pointerId) && seekTo(event);
    for (const lane of this.lanes) lane.words = this.#words(lane);
    this.element = el(
      ".lanes",
      this.#plot,
      area,
      this.lanes.map(({ words }) => words),
    );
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
      for (const { reading, values, format } of curves)
        reading.data = format(values[Math.floor(frame / this.episode.stride)]);
    }
  }

  #share(frame) {
    return `${(100 * this.episode.times[Math.min(frame, this.episode.length - 1)]) / this.end}%`;
  }

  #bands(focus) {
    const { active, length, times, success } = this.episode;
    const band = (kind, first, last, words) =>
      el(
        `.band.${kind}`,
        { style: { left: this.#share(first), right: `calc(100% - ${this.#share(last)})` } },
        el("span", words),
      );
    const idle = (first, last) =>
      last > first &&
      band(first ? "idle" : "idle.at-start", first, last, `idle ${seconds(times[last] - times[first])}`);
    return [
      idle(0, active[0]),
      idle(active[1] - 1, length - 1),
      success > 0 && band("succeeds", success, success, "success"),
      focus && band("focus", focus[0], focus[1] - 1, ""),
    ];
  }

  #words(lane) {
    const format = aligned(Math.max(...lane.curves.map(({ values }) => largest(values))), lane.isLabel ? 3 : 4);
    const entries = lane.curves.map((curve, place) => {
      Object.assign(curve, { reading: new Text(), format });
      const onclick = () => {
        this.#alone = this.#alone === curve || lane.curves.length === 1 ? null : curve;
        this.draw();
      };
      const swatch = el("i", { style: { background: colourOf(lane, place) } });
      const title = `${curve.name}: click to show it alone`;
      curve.entry = el("button", { onclick, title }, swatch, el("span", curve.name), el("output", curve.reading));
      return curve.entry;
    });
    const dotted = lane.curves.some(({ command }) => command) && "dotted: commanded";
    const title = [el("b", lane.title), el("span.muted", [lane.unit, dotted].filter(Boolean).join(" · "))];
    const style = { "--left": `${LEFT}px`, "--right": `${RIGHT}px`, "--title": `${TITLE}px`, "--entry": `${ENTRY}px` };
    return el(".lane", { style }, el("header", title), el(".legend", entries));
  }

  /** Lanes share the height that there is, down to a least one. Returns each one's top and bottom, in pixels. */
  #arrange() {
    const weights = this.lanes.map(({ curves }) => (curves.length > 2 ? 2 : 1));
    const free = this.container.clientHeight - TOP - BOTTOM - TITLE * weights.length - 2;
    const unit = Math.max(LEAST_UNIT, Math.min(MOST_UNIT, Math.floor(free / weights.reduce((a, b) => a + b))));
    let bottom = TOP;
    const spans = this.lanes.map(({ words, curves }, place) => {
      const top = bottom + TITLE;
      words.style.top = `${bottom}px`;
      bottom = top + Math.max(unit * weights[place], ENTRY * (curves.length - 1));
      return [top, bottom];
    });
    this.element.style.height = `${bottom + BOTTOM}px`;
    return [spans, bottom + BOTTOM];
  }

  #traces(lane, yaxis) {
    const { times, stride } = this.episode;
    const x = times.filter((_, frame) => frame % stride === 0);
    const alone = lane.curves.includes(this.#alone);
    const traces = lane.curves.flatMap((curve, place) => {
      curve.entry.classList.toggle("faded", alone && curve !== this.#alone);
      if (alone && curve !== this.#alone) return [];
      const trace = (y, line) => ({
        type: "scatter",
        mode: "lines",
        x,
        y,
        yaxis,
        line: { color: colourOf(lane, place), ...line },
      });
      const command = curve.command ? [trace(curve.command, { width: 1, dash: "1.5px,2.5px" })] : [];
      return [...command, trace(curve.values, { width: lane.isLabel ? 2 : 1.5 })];
    });
    if (!lane.dots) return traces;
    const y = lane.dots.map((frame) => lane.curves[0].values[Math.floor(frame / stride)]);
    const marker = { color: colour("level-0"), size: 8, line: { width: 1.5, color: colour("card") } };
    return [
      ...traces,
      { type: "scatter", mode: "markers", x: lane.dots.map((frame) => times[frame]), y, yaxis, marker },
    ];
  }

  async draw() {
    if (this.signal.aborted || !this.lanes.length) return;
    this.show(this.#frame);
    const [spans, height] = this.#arrange();
    const layout = {
      margin: { l: LEFT, r: RIGHT, t: TOP, b: 0 },
      xaxis: axis({ range: [0, this.end], anchor: "free", position: 1, side: "top", ticksuffix: " s", nticks: 9 }),
    };
    const traces = this.lanes.flatMap((lane, place) => {
      const suffix = place ? place + 1 : "";
      const domain = spans[place].map((pixels) => (height - pixels) / (height - TOP)).reverse();
      layout[`yaxis${suffix}`] = axis({
        domain,
        range: lane.range,
        anchor: "x",
        nticks: lane.curves.length > 2 ? 5 : 3,
      });
      return this.#traces(lane, `y${suffix}`);
    });
    await draw(this.#plot, traces, layout, { staticPlot: true });
  }
}
