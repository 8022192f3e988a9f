// @ts-check
// Asks reel for the news, again and again, and hands it to the parts of the page.
import * as api from "./api.js";
import { Chart } from "./chart.js";
import { byId, tell } from "./dom.js";
import { clock, SECOND } from "./format.js";
import { showJob, startMending } from "./mend.js";
import { mostUrgent, showHeading, showList } from "./pipelines.js";
import { remember, select } from "./selection.js";
import { StepList } from "./steps.js";

/** The page shows one pipeline for as long as it is open; a link loads another. */
let name = new URLSearchParams(location.search).get("pipeline");
/** @type {(Chart | StepList)[] | undefined} */
let parts;
let wake = () => {};

/** @param {api.Overview} overview */
function show({ pipelines }) {
  const shown = pipelines.find((p) => p.name === name) ?? (parts ? undefined : mostUrgent(pipelines));
  if (!shown) throw new Error(`it no longer has the pipeline ${name}`);
  if (name && name !== shown.name) select(); // the link's steps are another pipeline's
  if (name !== shown.name) remember("pipeline", (name = shown.name));
  api.askAbout(shown.name);
  showList(pipelines, shown);
  showHeading(shown);
  showJob(shown.job);
  const { ledger } = shown;
  if (ledger && !parts) {
    byId("history").hidden = false;
    startMending(() => wake());
    parts = [new Chart(ledger), new StepList(ledger)];
  } else if (ledger) {
    parts?.forEach((part) => part.update(ledger));
  }
  return shown;
}

document.addEventListener("visibilitychange", () => wake());
for (let heard = Date.now(); ; ) {
  let pause = 2 * SECOND;
  try {
    const { job } = show(await api.overview());
    if (job && !job.ended) pause = SECOND / 4;
    heard = Date.now();
    tell(byId("offline"));
  } catch (error) {
    tell(byId("offline"), `No news from reel since ${clock(heard)} UTC (${api.messageOf(error)}). What you see is out of date.`);
  }
  await new Promise((resolve) => {
    wake = () => resolve(undefined);
    setTimeout(resolve, document.hidden ? 30 * SECOND : pause);
  });
}
