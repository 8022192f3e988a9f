// @ts-check
// One step: its ranges, its rejects and its first records.
/** @import {Step} from "./api.js" */
import * as api from "./api.js";
import { byId, failure, fill, html } from "./dom.js";
import { count, instant, period, SECOND } from "./format.js";

const readingRejects = new api.Newest(), readingRecords = new api.Newest();

/** Says what sets a step apart from a data step that is done. @param {Step} step */
export function note(step) {
  const kinds = /** @type {Record<string, string>} */ ({
    data: "",
    redo: `redo of ${step.target}`,
    rewind: `rewind${step.target === undefined ? "" : ` to ${step.target}`}${step.undo ? " with undo" : ""}`,
  });
  const undone = step.undone_by && step.state === "done" && step.kind !== "redo";
  return [kinds[step.kind] ?? step.kind, step.state !== "done" && step.state, undone && `undone by ${step.undone_by}`].filter(Boolean).join(", ");
}

/** @param {Step} step */
export function showStep(step) {
  readingRejects.abort();
  readingRecords.abort();
  const isData = step.kind === "data";
  fill(byId("step"),
    html("div", { class: "row" }, html("h2", {}, `Step ${step.step}`), html("span", { class: "soft" },
      [`${instant(step.time)} UTC`, note(step), step.worker && `by ${step.worker}`].filter(Boolean).join(" · "))),
    step.earliest && step.latest && html("p", { class: "soft" }, `Records of ${period(Date.parse(step.earliest), Date.parse(step.latest), SECOND)}`),
    ranges(step),
    ...(isData && step.rejected > 0 && step.state === "done" && !step.undone_by ? rejects(step) : []),
    ...(isData ? records(step) : []));
}

/** @param {Step} step */
function ranges(step) {
  const position = (/** @type {string} */ text) => html("td", {}, html("code", {}, text || "start"));
  return html("table", { id: "ranges" },
    html("tr", {}, ...["Partition", "From", "Until"].map((name) => html("th", {}, name)), html("th", { class: "number" }, "Records")),
    ...step.ranges.map((r) => html("tr", {}, html("td", {}, r.partition), position(r.from), position(r.until),
      html("td", { class: "number" }, count(r.count)))));
}

/** Fills a node with the items that read gives.
 * @param {HTMLElement} node @param {api.Newest} reading @param {(signal: AbortSignal) => Promise<HTMLElement[]>} read */
function list(node, reading, read) {
  fill(node, html("p", { class: "soft" }, "Reading…"));
  reading.run(async (signal) => {
    const items = await read(signal);
    fill(node, items.length ? html("ul", { class: "lines", tabindex: 0 }, ...items) : html("p", { class: "soft" }, "There are none."));
  }, (message) => fill(node, failure(message)));
}

/** @param {Step} step */
function rejects(step) {
  const title = html("h3", {}, "Rejects"), body = html("div", { id: "rejects" });
  list(body, readingRejects, async (signal) => {
    const first = await api.rejects(step.step, signal);
    if (first.length < step.rejected) fill(title, `The first ${first.length} of ${count(step.rejected)} rejects`);
    return first.map((reject) => html("li", {},
      html("p", { class: "alarm" }, [reject.table, reject.op, reject.field, reject.reason].filter(Boolean).join(": ")),
      html("pre", {}, reject.record)));
  });
  return [title, body];
}

/** @param {Step} step */
function records(step) {
  const body = html("div", { id: "records" });
  const show = (/** @type {boolean} */ raw) => {
    [asRead.ariaPressed, transformed.ariaPressed] = [String(raw), String(!raw)];
    list(body, readingRecords, async (signal) =>
      (await api.records(step.step, raw, signal)).map((line) => html("li", {}, html("pre", {}, line))));
  };
  const asRead = html("button", { click: () => show(true) }, "As read");
  const transformed = html("button", { id: "transformed", click: () => show(false) }, "After today's transform");
  show(true);
  return [html("div", { class: "row spread" }, html("h3", {}, "First records"), html("span", { class: "group" }, asRead, transformed)), body];
}
