// Shows the report's text: the run, its post-mortem, its findings and its notes.

import { button, fill, html } from "./dom.js";
import { isFailure } from "./events.js";
import { counted, duration, howSure } from "./format.js";

/** @typedef {import("./app.js").App} App */

const MOST_FAILURES = 5;

/** @param {Job} job */
function showSubject({ report: { processes, run_ns: run }, unrecorded }) {
  const devices = [...new Set(processes.flatMap((process) => process.devices))].join(", ");
  const command = processes[0]?.command ?? "(unknown program)";
  const verb = unrecorded.length && processes.length === 1 ? "was recorded for" : "ran";
  const length =
    processes.length > 1
      ? `as ${counted(processes.length, "process", "processes")}`
      : run && duration(run);
  fill(
    "subject",
    html("code", command),
    html("span.faint", ` ${verb} ${length || ""}${devices && ` on ${devices}`}`),
  );
  document.title = `${command} · xfertrace`;
}

/** @param {App} app */
function showPostMortem(app) {
  const {
    failures,
    post_mortems: [first],
  } = app.job.report;
  if (!first) return;
  const lines = [
    ...failures.slice(0, MOST_FAILURES).map((failure) => failure.message),
    first.cause,
    first.ending && `Process ${first.pid ?? "?"} ${first.ending}.`,
    ...first.unfinished_calls.map((call) => `${call} never returned.`),
    first.suspects.length > 0 && `Since the last successful wait: ${first.suspects.join(", ")}`,
  ];
  const events = app.source.whole;
  const row = Array.prototype.findIndex.call(events.columns.family, (number) =>
    isFailure(app.job.families[number]),
  );
  const show = () => {
    app.pick({ events, row });
    app.fit();
  };
  fill(
    "post-mortem",
    html("h2", "Post-mortem", row >= 0 && button("small", show, "Show")),
    ...lines.map((line) => line && html("p", line)),
  );
}

/** @param {App} app */
function showFindings(app) {
  const buttons = app.job.report.findings.map((finding, index) => {
    const how = howSure(finding);
    const saving = finding.saving_ns ? `saves ${how} ${duration(finding.saving_ns)}` : "no saving";
    const choose = () => {
      const [isNew, comparison] = [app.state.finding !== index + 1, app.job.comparisons[index]];
      app.choose({ finding: isNew ? index + 1 : null });
      if (isNew && comparison) app.show(comparison);
    };
    return button(
      "finding",
      choose,
      html("span.title", finding.kind, html("span.saving", saving)),
      html("span.faint", finding.problem),
      html("span", html("b", "Fix: "), finding.fix),
      finding.changed_line && html("code", finding.changed_line),
    );
  });
  const none = html("p.faint", "No change to the transfers would save much.");
  fill("findings", html("h2", "Findings"), ...(buttons.length ? buttons : [none]));
  app.watch(["finding"], () =>
    buttons.forEach((own, index) =>
      own.setAttribute("aria-pressed", `${app.state.finding === index + 1}`),
    ),
  );
}

/** @param {App} app */
function showNotice({ job, source, state }) {
  const { step } = source.shown.header;
  const isUntimed =
    job.report.arrays.length > 0 && job.lanes.every((lane) => lane.kind !== "stream");
  const remedy = source.hasMore
    ? "Zoom in for each one."
    : "For each one, run xfertrace view without -o.";
  const notices = [
    isUntimed &&
      "Host times only: there are no device rows, and a copy's time includes any waiting.",
    step > 0 &&
      `Summarised: like events within ${duration(step)} are drawn as one. Totals are exact, and the worst outliers stay apart. ${remedy}`,
    step > 0 && state.search && "A summary of several NVTX ranges has no name to search.",
    source.hasMore && !step && "Every event in view is drawn.",
    source.isCutOff && "The server does not answer, so there is no more detail.",
  ];
  fill("notice", notices.filter(Boolean).join(" "));
}

/** @param {App} app */
export function showReport(app) {
  const { lanes, report } = app.job;
  showSubject(app.job);
  fill("opening", report.summary);
  showPostMortem(app);
  showFindings(app);
  const bases = new Set(report.arrays.map((array) => array.time_basis));
  const notes = [
    ...report.warnings,
    ...report.remarks,
    ...(bases.has("estimated") ? ["~ marks an estimate."] : []),
    ...(bases.has("host_only") ? ["* marks a time that the host alone measured."] : []),
  ];
  fill("notes", notes.length > 0 && html("h2", "Notes"), ...notes.map((note) => html("p", note)));
  fill("nothing", !lanes.length && "This trace has no copies, kernels or waits to show.");
  app.watch(["view", "events", "search"], () => showNotice(app));
}
