// @ts-check
// The list of all pipelines, and the heading of the one that is shown.
/** @import {Summary, Standing} from "./api.js" */
import { byId, fill, html, refresh, tell } from "./dom.js";
import { length, plural, roughly, SECOND } from "./format.js";

/** The most urgent comes first. @type {Record<string, string>} */
const STATES = { failed: "Failed", unknown: "Ledger error", waiting: "Waiting", stopped: "Not running", running: "Running", new: "Not started" };

/** @param {Summary[]} pipelines */
export function mostUrgent(pipelines) {
  const rank = (/** @type {Summary} */ p) => Object.keys(STATES).indexOf(p.state);
  return pipelines.reduce((worst, p) => (rank(p) < rank(worst) ? p : worst));
}

/** @param {Summary} p */
const badge = (p) => html("span", { class: `badge ${p.state}` }, STATES[p.state]);

/** @param {Summary} p */
const why = (p) => (p.state === "waiting" ? `Waits for ${p.reason}` : p.reason);

/** @param {Standing} ledger @param {string} time */
const age = (ledger, time) => length(SECOND * Math.max(0, Math.round((Date.parse(ledger.now) - Date.parse(time)) / SECOND)));

/** @param {Standing} ledger */
const behind = (ledger) => length(SECOND * Math.round(ledger.behind_seconds));

/** @param {Summary[]} pipelines @param {Summary} shown */
export function showList(pipelines, shown) {
  const list = byId("pipelines");
  // The links stay, so that they keep the focus.
  if (list.children.length !== pipelines.length) fill(list, ...pipelines.map(() => html("li", {}, html("a"))));
  list.querySelectorAll("a").forEach((link, i) => {
    const p = pipelines[i], { ledger } = p;
    link.href = `?${new URLSearchParams({ pipeline: p.name })}`;
    link.ariaCurrent = p === shown ? "page" : null;
    refresh(link,
      html("div", { class: "row spread" }, html("b", {}, p.name), badge(p)),
      ledger && html("p", { class: "soft" }, `${behind(ledger)} behind · ${roughly(ledger.rate)} records/s`),
      ledger && html("p", { class: "soft" }, ledger.guarantee.split(";")[0], ledger.may_miss && " · may miss records"),
      p.reason && html("p", { class: `why ${p.state}` }, why(p)));
  });
}

/** @param {Summary} p */
export function showHeading(p) {
  const { ledger } = p;
  document.title = `${p.name}: ${STATES[p.state]} · reel`;
  refresh(byId("heading"), html("h1", {}, p.name), badge(p),
    ledger && p.waiting_since && html("span", { class: "soft" }, `for ${age(ledger, p.waiting_since)}`));
  tell(byId("ends"), ledger && `${ledger.source} → ${ledger.sink}`);
  tell(byId("guarantee"), ledger && `Guarantee: ${ledger.guarantee}`);
  byId("reason").className = `notice ${p.state}`;
  tell(byId("reason"), why(p) ?? (ledger?.lag_problem && `The backlog is unknown: ${ledger.lag_problem}`));
  byId("outdated").hidden = !p.outdated;
  const figures = ledger && {
    "Behind": behind(ledger),
    "Yet to read": ledger.lag === null ? "unknown" : plural(ledger.lag, "record"),
    "Rate in the last minute": `${roughly(ledger.rate)} records/s`,
    [`Last step (${ledger.last_step})`]: `${age(ledger, ledger.last_time)} ago`,
  };
  refresh(byId("figures"), ...Object.entries(figures ?? {}).map(([name, value]) =>
    html("div", {}, html("dt", {}, name), html("dd", {}, value))));
}
