// @ts-check
// Calls to reel, and the shapes of its answers.

/**
 * @typedef {{pipelines: Summary[]}} Overview
 * @typedef {{name: string, state: string, reason?: string, waiting_since?: string, outdated: boolean,
 *   job?: Job, ledger?: Standing}} Summary
 * @typedef {{source: string, sink: string, guarantee: string, may_miss: boolean, now: string, first_time: string,
 *   last_step: number, last_time: string, rate: number, lag: number?, lag_problem?: string, behind_seconds: number}} Standing
 * @typedef {{id: string, summary: string, began: string, done: number, total: number, ended: boolean, outcome: string, error: string,
 *   waiting_for: string}} Job
 * @typedef {{start: string, first: number, last: number, count: number, written: number, rejected: number,
 *   behind_seconds: number, rewinds: number, redos: number}} Bucket
 * @typedef {{step: number, kind: string, state: string, time: string, count: number, written: number, rejected: number,
 *   earliest?: string, latest?: string, worker?: string, target?: number, undo?: boolean, undone_by?: number,
 *   ranges: {partition: string, from: string, until: string, count: number}[]}} Step
 * @typedef {{table?: string, op?: string, field: string, reason: string, record: string}} Reject
 * @typedef {{id?: string, summary: string, details: string, command: string, refusal?: string, consent?: string}} Plan
 * @typedef {Record<string, string | number | boolean>} Parameters
 */

let pipeline = "";

/** Makes the later calls ask about this pipeline. @param {string} name */
export function askAbout(name) {
  pipeline = name;
}

/** @param {string} method @param {string} route @param {Parameters} parameters @param {AbortSignal} [signal] */
async function call(method, route, parameters, signal) {
  // The document's own address may hold the token, and fetch refuses such a one.
  const url = new URL(`_page/${route}`, location.origin + location.pathname);
  for (const [name, value] of Object.entries({ pipeline, ...parameters })) url.searchParams.set(name, String(value));
  const reply = await fetch(url, { method, signal });
  if (reply.headers.get("Content-Type") !== "application/json") throw new Error(`${reply.status}: ${await reply.text()}`);
  const body = await reply.json();
  if (!reply.ok) throw new Error(body.error);
  return body;
}

/** @returns {Promise<Overview>} */
export const overview = () => call("GET", "overview", {}, AbortSignal.timeout(15_000));

/** @type {(since: number, until: number, width: number, signal: AbortSignal) => Promise<{buckets: Bucket[], reached: number}>} */
export const timeline = (since, until, width, signal) => call("GET", "timeline", { since, until, width }, signal);

/** @type {(at: number, signal: AbortSignal) => Promise<number?>} */
export const behindSince = (at, signal) => call("GET", "behind", { at }, signal);

/** @type {(first: number, last: number, signal?: AbortSignal) => Promise<Step[]>} */
export const steps = (first, last, signal) => call("GET", "steps", { first, last }, signal);

/** @type {(step: number, signal: AbortSignal) => Promise<Reject[]>} */
export const rejects = (step, signal) => call("GET", "rejects", { step }, signal);

/** @type {(step: number, raw: boolean, signal: AbortSignal) => Promise<string[]>} */
export const records = (step, raw, signal) => call("POST", "records", { step, raw }, signal);

/** @type {(action: string, first: number, last: number, consent: boolean, signal: AbortSignal) => Promise<Plan>} */
export const plan = (action, first, last, consent, signal) => call("POST", "plan", { action, first, last, consent: String(consent) }, signal);

/** @type {(id: string) => Promise<Job>} */
export const apply = (id) => call("POST", "apply", { id });

/** Of calls that answer the same question, only the newest may be heard. */
export class Newest {
  #controller = new AbortController();

  /** Aborts the last task, and starts this one.
   * @param {(signal: AbortSignal) => Promise<void>} task @param {(message: string) => void} fail */
  async run(task, fail) {
    this.abort();
    const { signal } = this.#controller;
    try {
      await task(signal);
    } catch (error) {
      if (!signal.aborted) fail(messageOf(error));
    }
  }

  abort() {
    this.#controller.abort();
    this.#controller = new AbortController();
  }
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
