// @ts-check
// The stretch of time that the chart shows, and the buckets that have been read of it.
/** @import {Bucket, Standing} from "./api.js" */
import * as api from "./api.js";
import { DAY, roundLength, SECOND } from "./format.js";

const SHORTEST = 50;
/** A step can show in the ledger this much later than its time. */
const LATE = 2 * SECOND;

export class Timeline {
  /** The view, which is whole buckets of this width. */
  since = 0;
  until = 0;
  width = 0;
  /** The buckets that have steps, by their start. Those before reached are still being read.
   * @type {Map<number, Bucket>} */
  buckets = new Map();
  reached = 0;
  error = "";
  /** The view follows the latest steps over this span, or else stands still. @type {number | undefined} */
  follows = DAY;
  ledger;

  #asked = { since: 0, until: 0 };
  #bars = 100;
  #reading = new api.Newest();
  #busy = false;
  /** How the ledger stood when the buckets were read. */
  #read;
  /** Since when the first step after the view had been behind. */
  #laterBehindSince = Infinity;
  #changed;

  /** @param {Standing} ledger @param {() => void} changed */
  constructor(ledger, changed) {
    this.ledger = this.#read = ledger;
    this.#changed = changed;
  }

  /** @param {number} span */
  follow(span) {
    this.follows = span;
    this.#load();
  }

  /** Shows this stretch, moved to lie within the history. @param {number} since @param {number} until */
  show(since, until) {
    const [first, now] = [Date.parse(this.ledger.first_time), Date.parse(this.ledger.now)];
    const span = Math.max(SHORTEST, Math.min(until - since, now - first));
    since = Math.max(first, Math.min((since + until - span) / 2, now - span));
    this.follows = undefined;
    this.#asked = { since, until: since + span };
    this.#load();
  }

  /** Multiplies the span, and keeps the time at its place in the view. @param {number} factor */
  zoom(factor, time = (this.#asked.since + this.#asked.until) / 2) {
    this.show(time - (time - this.#asked.since) * factor, time + (this.#asked.until - time) * factor);
  }

  /** @param {number} share of the span, which is negative to go back */
  pan(share) {
    const by = (this.#asked.until - this.#asked.since) * share;
    this.show(this.#asked.since + by, this.#asked.until + by);
  }

  /** @param {number} bars the most that fit */
  fit(bars) {
    this.#bars = bars;
    this.#load();
  }

  /** Takes in the news. It reads only the new steps, unless a redo or a rewind has changed old ones.
   * @param {Standing} ledger */
  update(ledger) {
    this.ledger = ledger;
    if (!this.#busy) this.#load(!this.error);
  }

  /** Returns the start of the bucket that holds a time, or of the nearest one in view. @param {number} time */
  bucketAt(time) {
    return Math.max(this.since, Math.min(Math.floor(time / this.width) * this.width, this.until - this.width));
  }

  /** Returns the buckets that start from one time to another, oldest first. */
  between(from = this.since, to = this.until - 1) {
    return [...this.buckets].filter(([start]) => from <= start && start <= to).sort(([a], [b]) => a - b);
  }

  /** Returns the lag in each bucket, in milliseconds. A pipeline that is held up makes no steps:
   * the next step, or the worker, tells since when it has been behind. */
  lags() {
    const { since, until, width, buckets, ledger } = this, now = Date.parse(ledger.now);
    /** @type {Map<number, number>} */
    const lags = new Map();
    let behindSince = Math.min(this.#laterBehindSince, now - ledger.behind_seconds * SECOND);
    for (let start = until - width; start >= since; start -= width) {
      const own = (buckets.get(start)?.behind_seconds ?? 0) * SECOND;
      lags.set(start, Math.max(own, Math.min(now, start + width) - behindSince));
      behindSince = Math.min(behindSince, start + width - own);
    }
    return lags;
  }

  /** Sets the view to whole buckets. */
  #frame() {
    const { first_time, last_time, now, behind_seconds } = this.ledger;
    if (this.follows) {
      // The time since the last step is of interest only while records are waiting.
      const until = Date.parse(behind_seconds > 2 ? now : last_time);
      this.#asked = { since: Math.min(until - SHORTEST, Math.max(until - this.follows, Date.parse(first_time))), until };
    }
    const { since, until } = this.#asked, width = roundLength((until - since) / this.#bars);
    this.width = width;
    this.since = Math.floor(since / width) * width;
    this.until = (Math.floor(until / width) + 1) * width;
  }

  #load(onlyNews = false) {
    const { ledger, width, until } = this, before = this.#read;
    this.#frame();
    if (this.until > until) this.#laterBehindSince = Infinity;
    if (this.width !== width) {
      this.buckets.clear();
      this.reached = this.until;
    }
    // The view must have been read as far back as it now goes.
    onlyNews &&= this.reached <= this.since;
    this.reached = Math.min(this.until, Math.max(this.reached, this.since));
    this.#busy = true;
    this.#changed();
    const end = (/** @type {string} */ error) => {
      this.error = error;
      this.#busy = false;
      this.#changed();
    };
    this.#reading.run(async (signal) => {
      let since = this.since;
      if (onlyNews && before.last_time === ledger.last_time && before.last_step === ledger.last_step) return end("");
      if (onlyNews) {
        const lately = Date.parse(before.now) - LATE;
        if (!(await mendedBetween(lately, Date.parse(ledger.now) + 1, signal))) since = Math.max(since, Math.floor(lately / this.width) * this.width);
      }
      await this.#readFrom(since, signal);
      const later = this.until <= Date.parse(ledger.last_time) ? await api.behindSince(this.until, signal) : null;
      this.#laterBehindSince = later ?? Infinity;
      this.#read = ledger;
      end("");
    }, end);
  }

  /** @param {number} since @param {AbortSignal} signal */
  async #readFrom(since, signal) {
    for (let until = this.until; until > since; ) {
      const { buckets, reached } = await api.timeline(since, until, this.width, signal);
      for (const start of this.buckets.keys()) {
        if (start < this.since || (reached <= start && start < until)) this.buckets.delete(start);
      }
      for (const bucket of buckets) this.buckets.set(Date.parse(bucket.start), bucket);
      until = reached;
      this.reached = Math.min(this.reached, reached);
      this.#changed();
    }
  }
}

/** @param {number} since @param {number} until @param {AbortSignal} signal */
async function mendedBetween(since, until, signal) {
  const { buckets } = await api.timeline(since, until, Math.max(1, until - since), signal);
  return buckets.some((bucket) => bucket.redos + bucket.rewinds > 0);
}
