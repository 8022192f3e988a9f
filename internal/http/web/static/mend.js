// @ts-check
// From the selected steps to a plan, and from the plan to the change.
/** @import {Job, Plan} from "./api.js" */
import * as api from "./api.js";
import { byId, failure, fill, html, tell } from "./dom.js";
import { count, instant, SECOND } from "./format.js";
import { onSelect, parse, select, selected } from "./selection.js";

const ACTIONS = ["redo", "undo", "rewind"];
const first = /** @type {HTMLInputElement} */ (byId("first")), last = /** @type {HTMLInputElement} */ (byId("last"));
const box = byId("plan"), planning = new api.Newest();

/** Asks for the news at once. */
let hurry = () => {};

/** @param {() => void} askForNews */
export function startMending(askForNews) {
  hurry = askForNews;
  for (const input of [first, last]) {
    input.addEventListener("input", () => {
      const typed = parse(first.value, last.value);
      first.ariaInvalid = last.ariaInvalid = String(!typed && first.value + last.value !== "");
      select(typed);
    });
  }
  for (const action of ACTIONS) byId(action).addEventListener("click", () => makePlan(action));
  onSelect(showSelection);
  showSelection();
}

function showSelection() {
  if (document.activeElement !== first && document.activeElement !== last) {
    [first.value, last.value] = [String(selected?.first ?? ""), String(selected?.last ?? "")];
    first.ariaInvalid = last.ariaInvalid = null;
  }
  for (const id of [...ACTIONS, "zoom-to"]) byId(id).toggleAttribute("disabled", !selected);
  dropPlan();
}

function dropPlan() {
  planning.abort();
  fill(box);
  box.hidden = true;
  for (const id of ACTIONS) byId(id).ariaPressed = "false";
}

/** @param {string} action @param {boolean} consent accepts what the last plan was refused for */
function makePlan(action, consent = false) {
  const steps = selected;
  if (!steps) return;
  dropPlan();
  byId(action).ariaPressed = "true";
  box.hidden = false;
  fill(box, html("p", { class: "soft" }, "Making the plan…"));
  planning.run(async (signal) => showPlan(await api.plan(action, steps.first, steps.last, consent, signal), action),
    (message) => fill(box, failure(message)));
}

/** @param {Plan} plan @param {string} action */
function showPlan(plan, action) {
  if (plan.refusal) return showRefusal(plan, plan.refusal, action);
  const { id } = plan, command = html("code", { id: "command" }, plan.command);
  const copy = html("button", { click: async () => {
    await navigator.clipboard.writeText(plan.command);
    fill(copy, "Copied");
  } }, "Copy");
  const verb = { redo: "Redo now", undo: "Remove and rewind now", rewind: "Rewind now" }[action];
  fill(box,
    html("h2", {}, `Plan: ${plan.summary}`),
    html("pre", {}, plan.details),
    action !== "redo" && html("p", { class: "notice" },
      "A rewind also goes back over all the steps after the selected ones, and over those that are made until it starts."),
    html("div", { class: "row spread" },
      // Browsers have a clipboard only for HTTPS and loopback. A click selects the command anywhere.
      html("div", { class: "row" }, command, isSecureContext && copy),
      id ? html("button", { id: "apply", class: action === "undo" ? "primary removes" : "primary", click: () => apply(id) }, verb)
        : html("span", { class: "soft" }, "Run it where reel was started, or start reel with --allow-changes for a button.")));
  box.focus();
}

/** Shows a plan that would do harm. Only a second plan, which accepts that, has a button.
 * @param {Plan} plan @param {string} refusal @param {string} action */
function showRefusal(plan, refusal, action) {
  fill(box,
    html("h2", {}, `Refused: ${plan.summary}`),
    html("pre", {}, plan.details),
    failure(refusal),
    html("div", { class: "row" }, html("button", { id: "consent", click: () => makePlan(action, true) }, `Plan it with ${plan.consent}`)));
  box.focus();
}

/** @param {string} id */
async function apply(id) {
  dropPlan();
  try {
    showJob(await api.apply(id));
    byId("job").focus();
    hurry();
  } catch (error) {
    box.hidden = false;
    fill(box, failure(api.messageOf(error)));
    box.focus();
  }
}

/** Shows the change that is under way, or the last one, whoever started it. @param {Job} [job] */
export function showJob(job) {
  byId("job").className = `notice ${!job?.ended ? "busy" : job.error ? "failed" : "done"}`;
  if (!job) return tell(byId("job"));
  const progress = job.total ? `${count(job.done)} of ${count(job.total)} steps.` : "";
  const state = job.waiting_for ? `Waits for ${job.waiting_for}.` : "Under way.";
  const news = !job.ended ? `${state} ${progress}` : job.error ? `Failed: ${job.error}. ${job.outcome}` : job.outcome;
  tell(byId("job"), `${instant(job.began, SECOND)} UTC: ${job.summary}. ${news}`);
}
