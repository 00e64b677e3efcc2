// A list of any length that builds only the rows in sight.

import { el } from "dom";

const SPARE_ROWS = 4;

export class VirtualList {
  #rows = new Map();
  #count = 0;

  /** `above` is the height of what stays on top of the rows, such as a table's heading. */
  constructor(scroller, rowHeight, build, above = 0) {
    Object.assign(this, { scroller, rowHeight, build, above, body: el(".rows") });
    scroller.append(this.body);
    scroller.addEventListener("scroll", () => this.#draw(), { passive: true });
    new ResizeObserver(() => this.#draw()).observe(scroller);
  }

  reset(count) {
    this.#count = count;
    this.body.style.height = `${count * this.rowHeight}px`;
    this.body.replaceChildren();
    this.#rows.clear();
    this.#draw();
  }

  /** For changes that need no new rows, whose thumbnails would flicker. */
  update(change) {
    this.#rows.forEach((row, place) => change(row, place));
  }

  reveal(place) {
    const { scroller, rowHeight } = this;
    const lowest = (place + 2) * rowHeight + this.above - scroller.clientHeight;
    if (place >= 0) scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, lowest), (place - 1) * rowHeight);
    this.#draw();
  }

  #draw() {
    const { scrollTop, clientHeight } = this.scroller;
    const first = Math.max(0, Math.floor(scrollTop / this.rowHeight) - SPARE_ROWS);
    const stop =
      clientHeight && Math.min(this.#count, Math.ceil((scrollTop + clientHeight) / this.rowHeight) + SPARE_ROWS);
    for (const [place, row] of this.#rows) {
      if (place >= first && place < stop) continue;
      row.remove();
      this.#rows.delete(place);
    }
    for (let place = first; place < stop; place++) {
      if (this.#rows.has(place)) continue;
      const row = this.build(place);
      Object.assign(row.style, { top: `${place * this.rowHeight}px`, height: `${this.rowHeight}px` });
      this.body.insertBefore(
        row,
        this.#rows.get([...this.#rows.keys()].sort((a, b) => a - b).find((p) => p > place)) ?? null,
      );
      this.#rows.set(place, row);
    }
  }
}
