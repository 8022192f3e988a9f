// @ts-check
// Draws a time line as three lanes of bars, with the marks of rewinds and redos.
/** @import {Timeline} from "./timeline.js" */
/** @import {Stretch} from "./selection.js" */
import { svg } from "./dom.js";
import { clock, date, DAY, length, roughly, roundCount, roundLength, SECOND } from "./format.js";

export const LEFT = 46;
export const HEIGHT = 312;
const RECORDS = { top: 38, bottom: 138 }, LAG = { top: 170, bottom: 214 }, REJECTS = { top: 246, bottom: 290 };
const MARKS = 28;

export class Drawing {
  /** @param {Timeline} line @param {number} right the x at which the lanes end */
  constructor(line, right) {
    this.line = line;
    this.right = right;
  }

  /** @param {number} time */
  x = (time) => LEFT + ((time - this.line.since) / (this.line.until - this.line.since)) * (this.right - LEFT);

  /** @param {number} x */
  timeAt = (x) => this.line.since + ((x - LEFT) / (this.right - LEFT)) * (this.line.until - this.line.since);

  /** @returns {import("./dom.js").Child[]} */
  all() {
    const { line } = this, buckets = line.between(), lags = line.lags();
    const of = (/** @type {"count" | "written" | "rejected"} */ figure) => new Map(buckets.map(([start, b]) => [start, b[figure]]));
    const records = roundCount(Math.max(...of("count").values(), ...of("written").values()));
    const rejects = roundCount(Math.max(...of("rejected").values()));
    const lag = roundLength(Math.max(SECOND, ...lags.values()));
    return [
      ...this.#axis(),
      ...this.#lane(RECORDS, `Records per ${length(line.width)}`, roughly(records)),
      ...this.#lane(LAG, "Behind", length(lag)),
      ...this.#lane(REJECTS, "Rejects", roughly(rejects)),
      ...this.#bars(RECORDS, "read", of("count"), records),
      ...this.#bars(RECORDS, "written", of("written"), records),
      ...this.#bars(LAG, "lag", lags, lag),
      ...this.#bars(REJECTS, "rejected", of("rejected"), rejects),
      ...buckets.flatMap(([start, b]) => [b.rewinds > 0 && this.#mark(start, "rewind"), b.redos > 0 && this.#mark(start, "redo")]),
      this.#legend(),
      line.reached > line.since && this.band("unread", line.since, line.reached - line.width),
    ];
  }

  /** Covers the buckets that start from one time to another.
   * @param {string} kind @param {number} from @param {number} to */
  band(kind, from, to) {
    const x = this.x(from), y = RECORDS.top;
    return svg("rect", { class: kind, x, y, width: this.x(to + this.line.width) - x, height: REJECTS.bottom - y });
  }

  /** @param {Stretch} steps */
  selection({ first, last }) {
    const holding = this.line.between().filter(([, b]) => b.first <= last && first <= b.last);
    return holding.length > 0 && this.band("selected", holding[0][0], holding[holding.length - 1][0]);
  }

  /** @param {typeof LAG} lane @param {string} title @param {string} most */
  #lane({ top, bottom }, title, most) {
    const label = (/** @type {number} */ y, /** @type {string} */ text) => svg("text", { x: LEFT - 6, y: y + 3, "text-anchor": "end" }, text);
    return [
      svg("text", { class: "title", x: LEFT, y: top === RECORDS.top ? 14 : top - 6 }, title),
      svg("line", { class: "rule faint", x1: LEFT, x2: this.right, y1: top, y2: top }),
      svg("line", { class: "rule", x1: LEFT, x2: this.right, y1: bottom, y2: bottom }),
      label(top, most), label(bottom, "0"),
    ];
  }

  /** @param {typeof LAG} lane @param {string} kind @param {Map<number, number>} values @param {number} most */
  #bars({ top, bottom }, kind, values, most) {
    const width = Math.max(1, this.x(this.line.since + this.line.width) - LEFT - 1);
    // One reject among thousands must still show.
    const least = kind === "rejected" ? 3 : 1;
    return [...values].filter(([, value]) => value > 0).map(([start, value]) => {
      const height = Math.max(least, (value / most) * (bottom - top));
      return svg("rect", { class: kind, x: this.x(start) + 0.5, y: bottom - height, width, height });
    });
  }

  /** @param {number} start @param {string} kind */
  #mark(start, kind) {
    const x = this.x(start + this.line.width / 2);
    return svg("g", { class: kind }, svg("line", { class: "mark", x1: x, x2: x, y1: MARKS, y2: REJECTS.bottom }), symbol(kind, x, MARKS));
  }

  #legend() {
    const entries = Object.entries({ read: 44, written: 59, rewind: 59, redo: 38 }).slice(this.right < 440 ? 2 : 0);
    let x = this.right - entries.reduce((sum, [, width]) => sum + width + 8, -8);
    return svg("g", { "aria-hidden": true }, ...entries.flatMap(([kind, width]) => {
      const key = [symbol(kind, x + 4, 10), svg("text", { x: x + 13, y: 14 }, kind)];
      x += width + 8;
      return key;
    }));
  }

  #axis() {
    const { since, until } = this.line, every = roundLength(((until - since) * 110) / (this.right - LEFT)), ticks = [];
    for (let time = Math.ceil(since / every) * every; time < until; time += every) {
      const x = this.x(time), label = time % DAY === 0 ? date(time) : clock(time, every);
      ticks.push(svg("line", { class: "rule", x1: x, x2: x, y1: REJECTS.bottom, y2: REJECTS.bottom + 5 }),
        x + 3.5 * label.length < this.right && svg("text", { x, y: HEIGHT - 5, "text-anchor": "middle" }, label));
    }
    return ticks;
  }
}

/** @param {string} kind @param {number} x @param {number} y */
function symbol(kind, x, y) {
  if (kind === "rewind") return svg("path", { class: "mark", d: `M${x - 5},${y} l9,-4.5 v9 z` });
  if (kind === "redo") return svg("circle", { class: "mark", cx: x, cy: y, r: 3.5 });
  return svg("path", { class: kind, d: `M${x - 4},${y - 4.5} h9 v9 h-9 z` });
}
