// @ts-check
// The chart's panel: what the pointer, the keys and the buttons do to the view and the selection.
/** @import {Standing} from "./api.js" */
import * as api from "./api.js";
import { byId, fill, html, refresh, svg, tell } from "./dom.js";
import { Drawing, HEIGHT, LEFT } from "./drawing.js";
import { count, DAY, HOUR, length, MINUTE, period, plural, SECOND, stretch } from "./format.js";
import { onSelect, select, selected } from "./selection.js";
import { Timeline } from "./timeline.js";

const SPANS = { "15 min": 15 * MINUTE, "1 h": HOUR, "24 h": DAY, "7 d": 7 * DAY, "All": Infinity };
const NARROWEST_BAR = 6;

export class Chart {
  #node = byId("chart");
  #line;
  #drawing;
  #overlay = svg("g");
  /** Times: where the pointer or the keys are, and where a selection began. @type {number | undefined} */
  #cursor;
  /** @type {number | undefined} */
  #anchor;
  #dragging = false;

  /** @param {Standing} ledger */
  constructor(ledger) {
    const line = (this.#line = new Timeline(ledger, () => this.#draw()));
    this.#drawing = new Drawing(line, 0);
    this.#node.setAttribute("height", String(HEIGHT));
    fill(byId("spans"), ...Object.entries(SPANS).map(([name, span]) => html("button", { click: () => line.follow(span) }, name)));
    const buttons = { "earlier": "PageUp", "later": "PageDown", "zoom-in": "+", "zoom-out": "-", "zoom-to": "Enter" };
    for (const [id, key] of Object.entries(buttons)) byId(id).addEventListener("click", () => this.#actionOf(key, false)?.());
    this.#listenToKeys();
    this.#listenToPointer();
    onSelect(() => this.#drawOverlay());
    const resize = () => {
      const right = this.#node.clientWidth - 2;
      if (right <= LEFT || right === this.#drawing.right) return;
      this.#drawing.right = right;
      line.fit((right - LEFT) / NARROWEST_BAR);
    };
    resize();
    new ResizeObserver(resize).observe(this.#node);
  }

  /** @param {Standing} ledger */
  update(ledger) {
    if (!this.#dragging) this.#line.update(ledger);
  }

  #draw() {
    const { since, until, width, follows, error, reached } = this.#line;
    fill(this.#node, ...this.#drawing.all(), this.#overlay);
    this.#node.ariaBusy = String(reached > since);
    refresh(byId("period"), period(since, until, until - since < 3 * SECOND ? 1 : Math.max(SECOND, width)));
    tell(byId("chart-error"), error);
    Object.values(SPANS).forEach((span, i) => (byId("spans").children[i].ariaPressed = String(span === follows)));
    this.#drawOverlay();
  }

  #drawOverlay() {
    const line = this.#line, drawing = this.#drawing;
    const at = this.#cursor === undefined ? undefined : line.bucketAt(this.#cursor);
    const ends = this.#dragging && this.#ends();
    fill(this.#overlay,
      ends ? drawing.band("selected", ends[0], ends[1]) : selected && drawing.selection(selected),
      at !== undefined && drawing.band("pointed", at, at));
    // What changes by itself is not read aloud.
    byId("readout").ariaLive = at === undefined ? "off" : "polite";
    refresh(byId("readout"), at === undefined ? describe("In view", line, line.since, line.until - 1)
      : describe(period(ends ? ends[0] : at, (ends ? ends[1] : at) + line.width, line.width), line, ...(ends || [at, at])));
  }

  /** @returns {[number, number]} the starts of the first and the last bucket from the anchor to the cursor */
  #ends() {
    const starts = [this.#anchor, this.#cursor].map((time) => this.#line.bucketAt(time ?? 0));
    return [Math.min(...starts), Math.max(...starts)];
  }

  #selectToCursor() {
    const buckets = this.#line.between(...this.#ends()).map(([, bucket]) => bucket);
    select(buckets.length ? { first: Math.min(...buckets.map((b) => b.first)), last: Math.max(...buckets.map((b) => b.last)) } : undefined);
    this.#drawOverlay();
  }

  #listenToPointer() {
    const node = this.#node;
    const timeOf = (/** @type {MouseEvent} */ event) => this.#drawing.timeAt(event.clientX - node.getBoundingClientRect().left);
    node.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      node.setPointerCapture(event.pointerId);
      this.#dragging = true;
      this.#anchor = this.#cursor = timeOf(event);
      this.#drawOverlay();
    });
    node.addEventListener("pointermove", (event) => {
      this.#cursor = timeOf(event);
      this.#drawOverlay();
    });
    node.addEventListener("pointerup", (event) => {
      if (!this.#dragging) return;
      this.#dragging = false;
      this.#cursor = timeOf(event);
      this.#selectToCursor();
    });
    for (const type of ["pointerleave", "pointercancel"]) {
      node.addEventListener(type, () => {
        this.#dragging = false;
        this.#cursor = undefined;
        this.#drawOverlay();
      });
    }
    node.addEventListener("wheel", (event) => {
      if (!event.ctrlKey) return; // which a pinch sets too; the wheel alone scrolls the page
      event.preventDefault();
      this.#line.zoom(2 ** Math.max(-0.5, Math.min(event.deltaY / 100, 0.5)), timeOf(event));
    }, { passive: false });
  }

  #listenToKeys() {
    this.#node.addEventListener("keydown", (event) => {
      const action = !event.ctrlKey && !event.metaKey && !event.altKey && this.#actionOf(event.key, event.shiftKey);
      if (!action) return;
      event.preventDefault();
      action();
    });
  }

  /** @param {string} key @param {boolean} extend @returns {(() => void) | undefined} */
  #actionOf(key, extend) {
    const line = this.#line, starts = line.between().map(([start]) => start);
    const at = this.#cursor === undefined ? undefined : line.bucketAt(this.#cursor);
    const goTo = (/** @type {number | undefined} */ start) => () => {
      if (start === undefined) return;
      this.#anchor = extend ? (this.#anchor ?? start) : start;
      this.#cursor = start;
      this.#selectToCursor();
    };
    return {
      "ArrowLeft": goTo(starts.findLast((start) => start < (at ?? Infinity))),
      "ArrowRight": goTo(starts.find((start) => start > (at ?? -Infinity))),
      "Home": goTo(starts.at(0)),
      "End": goTo(starts.at(-1)),
      "PageUp": () => line.pan(-0.5),
      "PageDown": () => line.pan(0.5),
      "+": () => line.zoom(0.5, at),
      "=": () => line.zoom(0.5, at),
      "-": () => line.zoom(2, at),
      "Enter": () => this.#zoomToSelection().catch((error) => tell(byId("chart-error"), api.messageOf(error))),
      "Escape": () => select(undefined),
    }[key];
  }

  /** The steps may lie out of view, so it asks for their times. */
  async #zoomToSelection() {
    if (!selected) return;
    const steps = (await Promise.all([selected.first, selected.last].map((n) => api.steps(n, n)))).flat();
    if (steps.length === 0) throw new Error(`The ledger does not hold ${stretch(selected)}.`);
    const times = steps.map((step) => Date.parse(step.time)), since = Math.min(...times), until = Math.max(...times);
    const margin = (until - since) / 2 || 10 * this.#line.width;
    this.#line.show(since - margin, until + margin);
  }
}

/** @param {string} label @param {Timeline} line @param {number} from @param {number} to */
function describe(label, line, from, to) {
  const buckets = line.between(from, to).map(([, bucket]) => bucket);
  const lags = [...line.lags()].filter(([start]) => from <= start && start <= to).map(([, lag]) => lag);
  const lag = `up to ${length(Math.max(0, ...lags))} behind`;
  if (buckets.length === 0) return `${label}: no steps · ${lag}`;
  const sum = (/** @type {"count" | "written" | "rejected" | "rewinds" | "redos"} */ figure) => buckets.reduce((total, b) => total + b[figure], 0);
  return [
    `${label}: ${count(sum("count"))} read`, `${count(sum("written"))} written`, `${count(sum("rejected"))} rejected`, lag,
    sum("rewinds") && plural(sum("rewinds"), "rewind"), sum("redos") && `${plural(sum("redos"), "step")} redone`,
  ].filter(Boolean).join(" · ");
}
