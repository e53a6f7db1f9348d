// Puts the page together.

import { App } from "./app.js";
import { chartsOf } from "./charts.js";
import { comparisonOf } from "./comparison.js";
import { detailsOf } from "./details.js";
import { byId, fill } from "./dom.js";
import { listen } from "./input.js";
import { Ranking } from "./ranking.js";
import { Source } from "./source.js";
import { showSteps } from "./steps.js";
import { Timeline } from "./timeline.js";
import { readUrl, writeUrl } from "./url.js";
import { showReport } from "./report.js";

// Browsers limit how often a page may change its URL.
const PAUSE_BEFORE_URL_MS = 100;

/** @param {App} app */
function followTheme(app) {
  const prefersDark = matchMedia("(prefers-color-scheme: dark)");
  prefersDark.onchange = () => app.announce(["theme"]);
  app.watch(["theme"], () => {
    document.documentElement.dataset.theme =
      app.state.theme ?? (prefersDark.matches ? "dark" : "light");
  });
}

/** @param {App} app */
function followUrl(app) {
  let timer = 0;
  app.watch(/** @type {(keyof State)[]} */ (Object.keys(app.state)), () => {
    clearTimeout(timer);
    timer = setTimeout(() => writeUrl(app.state), PAUSE_BEFORE_URL_MS);
  });
  // The timer can fire between the change and its event, so `location` may be the page's own again.
  onhashchange = ({ newURL }) => app.set(readUrl(newURL, app.job, app.firstView));
}

/** Fills the bottom panel with the picked event, or else the chosen finding's comparison, or else
 * the chosen array, or else the one that the report calls the worst.
 * @param {App} app */
function followChoice(app) {
  const { arrays, findings, steps } = app.job.report;
  /** @type {unknown} */
  let shown = null;
  app.watch(["array", "finding", "event", "events"], () => {
    const { picked, state } = app;
    const finding = (state.finding ?? 0) - 1;
    const id = state.array ?? findings[finding]?.array_ids[0] ?? steps?.worst_array_id;
    const array = id
      ? arrays[id - 1]
      : (arrays.find((own) => own.direction === "HtoD") ?? arrays[0]);
    const comparison = app.job.comparisons[finding];
    const subject = picked
      ? `${state.event}/${picked.events.columns.count[picked.row]}`
      : (comparison ?? array);
    if (subject === shown) return;
    shown = subject;
    const hadFocus = byId("details").contains(document.activeElement);
    if (picked) fill("details", ...detailsOf(app, picked));
    else if (comparison) fill("details", ...comparisonOf(app, findings[finding], comparison));
    else fill("details", ...(array ? chartsOf(app, array) : []));
    if (hadFocus) byId("timeline").focus();
  });
}

try {
  const whole = await Source.embedded(byId("events").textContent ?? "", null);
  const detail = byId("detail").textContent;
  const app = new App(whole, detail ? await Source.embedded(detail, whole.job) : null);
  for (const id of ["events", "detail"]) byId(id).remove();
  followTheme(app);
  followUrl(app);
  showReport(app);
  showSteps(app);
  new Ranking(app);
  followChoice(app);
  listen(app, new Timeline(app));
} catch (error) {
  fill(
    "nothing",
    `This page could not be opened. Its file may be cut short, or the browser too old. (${error})`,
  );
  throw error;
}
