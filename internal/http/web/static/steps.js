// @ts-check
// The table of the selected steps, or of the latest ones.
/** @import {Standing, Step} from "./api.js" */
import * as api from "./api.js";
import { byId, failure, fill, html, refresh } from "./dom.js";
import { clock, count, instant, stretch } from "./format.js";
import { onSelect, selected } from "./selection.js";
import { note, showStep } from "./step.js";

const PAGE = 12;

export class StepList {
  #lastStep;
  /** How many step numbers of the selection come before this page. */
  #skipped = 0;
  /** @type {Step | undefined} */
  #open;
  #listed = "";
  #reading = new api.Newest();

  /** @param {Standing} ledger */
  constructor(ledger) {
    this.#lastStep = ledger.last_step;
    onSelect(() => this.#turnTo(0));
    byId("previous").addEventListener("click", () => this.#turnTo(this.#skipped - PAGE));
    byId("next").addEventListener("click", () => this.#turnTo(this.#skipped + PAGE));
    this.#load();
  }

  /** @param {Standing} ledger */
  update(ledger) {
    // The latest steps must not move away under someone who is about to choose one.
    const held = !selected && byId("steps").matches(":hover, :has(:focus-visible)");
    if (held || ledger.last_step === this.#lastStep) return;
    this.#lastStep = ledger.last_step;
    this.#load();
  }

  /** @param {number} skipped */
  #turnTo(skipped) {
    this.#skipped = skipped;
    this.#load();
  }

  #load() {
    const all = selected ?? { first: Math.max(0, this.#lastStep - PAGE + 1), last: Math.max(1, this.#lastStep) };
    const first = all.first + this.#skipped, last = Math.min(all.last, first + PAGE - 1);
    byId("paging").hidden = all.last - all.first < PAGE;
    byId("previous").toggleAttribute("disabled", first === all.first);
    byId("next").toggleAttribute("disabled", last === all.last);
    refresh(byId("steps-title"), selected ? `Selected: ${stretch(selected)}` : "Latest steps");
    this.#reading.run(async (signal) => {
      const steps = await api.steps(first, last, signal);
      this.#list(selected ? steps : steps.reverse());
    }, (message) => this.#say(failure(message)));
  }

  /** @param {Step[]} steps */
  #list(steps) {
    if (steps.length === 0) return this.#say("The ledger holds none of these steps.");
    if (JSON.stringify(steps) === this.#listed) return;
    this.#listed = JSON.stringify(steps);
    fill(byId("steps"), ...steps.map((step) => this.#row(step)));
    const open = steps.find((step) => step.step === this.#open?.step);
    if (open && JSON.stringify(open) !== JSON.stringify(this.#open)) showStep((this.#open = open));
  }

  /** @param {Node | string} words */
  #say(words) {
    this.#listed = "";
    fill(byId("steps"), html("tr", {}, html("td", { colspan: 6 }, words)));
  }

  /** @param {Step} step */
  #row(step) {
    const hasRecords = step.kind === "data" || step.kind === "redo";
    const figure = (/** @type {number} */ n, kind = "") => html("td", { class: `number ${kind}` }, hasRecords && count(n));
    const open = () => {
      for (const other of byId("steps").children) other.ariaCurrent = other === row ? "true" : null;
      showStep((this.#open = step));
      byId("step").scrollIntoView({ block: "nearest" });
    };
    const row = html("tr", { click: open, "aria-current": step.step === this.#open?.step || undefined },
      html("td", {}, html("button", { class: "link", "aria-label": `Step ${step.step}` }, String(step.step))),
      html("td", { title: `${instant(step.time)} UTC` }, clock(step.time)),
      figure(step.count), figure(step.written), figure(step.rejected, step.rejected && !step.undone_by ? "alarm" : "soft"),
      html("td", { class: "soft" }, note(step)));
    return row;
  }
}
