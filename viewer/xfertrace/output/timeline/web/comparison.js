// The panel for a finding: a part of the run as it is, above the same part with the fix.

import { button, coloured, html, withId } from "./dom.js";
import { counted, duration, howSure, percent } from "./format.js";
import { arrayColours } from "./palette.js";

const LEAST_FOR_NAME = 0.05;
const LEAST_FOR_SAVING = 0.14;
const MOST_DEVIATION = 0.25;
const MOST_LAYERS = 4;
// Later kinds are drawn over earlier ones, as one thread's wait can span another's calls.
const KINDS = ["call", "wait", "kernel", "staging", "copy"];

/** Work that runs side by side shares its row's height.
 * @param {Box[]} boxes in the order of their starts @returns {number[]} each one's layer */
function layersOf(boxes) {
  /** @type {number[]} */
  const busyUntil = [];
  return boxes.map(({ start, finish, count }) => {
    if (count > 1) return 0;
    let layer = 0;
    while (layer < MOST_LAYERS - 1 && busyUntil[layer] > (start + finish) / 2) layer++;
    busyUntil[layer] = finish;
    return layer;
  });
}

class Drawing {
  /** @param {Job} job @param {Comparison} comparison */
  constructor(job, { before, after }) {
    this.arrays = job.report.arrays;
    this.colours = arrayColours(job);
    this.longest = Math.max(before.length, after.length, 1);
    this.isUsed = before.rows.map(
      (row, index) => row.boxes.length + after.rows[index].boxes.length > 0,
    );
  }

  /** @param {HTMLElement} element @param {number} from @param {number} to */
  placed(element, from, to) {
    element.style.left = `${(100 * from) / this.longest}%`;
    element.style.width = `${(100 * (to - from)) / this.longest}%`;
    return element;
  }

  /** @param {Box} box @param {boolean} isOnHost @param {boolean} isTall */
  box({ kind, array_id: id, name, start, finish, count, time }, isOnHost, isTall) {
    const own = id ? this.arrays[id - 1].name : (name ?? kind);
    const texts = { staging: `staging ${own}`, wait: `${own} waits`, kernel: `launch ${own}` };
    const text = (isOnHost && /** @type {Record<string, string>} */ (texts)[kind]) || own;
    const hasRoom = isTall && finish - start >= LEAST_FOR_NAME * this.longest;
    const element = html(`div.box.${kind}`, hasRoom && html("span", text));
    element.title = `${text}${count > 1 ? ` ×${count}` : ""} · ~${duration(time)}`;
    element.style.zIndex = `${KINDS.indexOf(kind)}`;
    if (id) element.style.setProperty("--own", this.colours[id - 1]);
    return this.placed(element, start, finish);
  }

  /** @param {Box[]} boxes @param {boolean} isOnHost */
  boxes(boxes, isOnHost) {
    const layers = isOnHost ? boxes.map(() => 0) : layersOf(boxes);
    const count = Math.max(0, ...layers) + 1;
    return boxes.map((box, index) => {
      const element = this.box(box, isOnHost, count === 1);
      element.style.top = `${(100 * layers[index]) / count}%`;
      if (count > 1) element.style.height = `calc(${100 / count}% - 1px)`;
      return element;
    });
  }

  /** @param {string} id @param {string} title @param {Version} version
   * @param {string | null} saved */
  version(id, title, { length, rows }, saved) {
    const used = rows.filter((_, index) => this.isUsed[index]);
    const tracks = used.map(({ name, lead, boxes }, index) => {
      const hasRoom = 1 - length / this.longest >= LEAST_FOR_SAVING;
      const text = hasRoom && index === Math.floor(used.length / 2) && saved;
      return html(
        "div.track",
        html("span.faint.clipped", name, lead > 0 && `, ${duration(lead)} ahead`),
        html(
          "div.boxes",
          this.placed(html("div.extent"), 0, length),
          saved && this.placed(html("div.saved", text), length, this.longest),
          ...this.boxes(boxes, name === "Host"),
        ),
      );
    });
    const heading = html("h3", html("b", title), ` ~${duration(length)}`);
    return withId(id, html("div.version", heading, ...tracks));
  }
}

/** How the saving that is drawn goes with the finding's.
 * @param {Job} job @param {Finding} finding @param {Comparison} comparison */
function agreement(job, finding, { before, after, steps, saving_ns, cost_ns }) {
  const saved = before.length - after.length;
  const part = ["this part", "this step"][steps.length] ?? `these ${steps.length} steps`;
  const here =
    saved > 0
      ? `${howSure(finding)} ${duration(saved)} (${percent(saved, before.length)})`
      : "nothing";
  const whole = job.report.processes.length > 1 ? "this process" : "the whole run";
  const count = steps.length > 0 && job.report.steps?.count;
  const cost = cost_ns > 0 ? `, after ${duration(cost_ns)} that it costs once` : "";
  const mean = count ? (saving_ns + cost_ns) / count : 0;
  const isUnusual = mean && Math.abs(saved / steps.length / mean - 1) > MOST_DEVIATION;
  return (
    `The fix saves ${here} of ${part}, and ${howSure(finding)} ${duration(saving_ns)} of ${whole}` +
    `${count ? ` (${counted(count, "step")})` : ""}${cost}. ` +
    (isUnusual ? `Steps differ, and their mean saving is ${duration(mean)}. ` : "") +
    "Both are replayed, without the tracer's own time."
  );
}

/** @param {import("./app.js").App} app @param {Finding} finding @param {Comparison} comparison */
export function comparisonOf(app, finding, comparison) {
  const { job, steps } = app;
  const { before, after, process, is_cut: isCut } = comparison;
  const drawing = new Drawing(job, comparison);
  const [id] = finding.array_ids;
  const { rank, pid } = job.report.processes[process];
  const places = [
    steps && comparison.steps.length ? steps.name(comparison.steps) : "Where it occurs",
    isCut && "its first part only",
    comparison.lacks_launches && "less the launches that sampling left out",
    job.report.processes.length > 1 && (rank === null ? `process ${pid}` : `rank ${rank}`),
  ];
  const saved = before.length - after.length;
  const isBound = finding.saving_basis === "at_most";
  return [
    html(
      "h2",
      id > 0 && coloured("span.swatch", drawing.colours[id - 1]),
      id > 0 && html("span.name", job.report.arrays[id - 1].name),
      html("span.faint", `${finding.kind} · ${places.filter(Boolean).join(", ")} `),
      button("small", () => app.show(comparison), "Zoom to it"),
    ),
    drawing.version("before", "As it is", before, null),
    drawing.version(
      "after",
      isBound ? "With the fix, at best" : "With the fix, estimated",
      after,
      saved > 0 ? `saves ~${duration(saved)}` : null,
    ),
    withId("agreement", html("p.faint", agreement(job, finding, comparison))),
  ];
}
