// The steps of the run's main loop, and the buttons that go from one to another.

import { byId, fill, html } from "./dom.js";
import { duration } from "./format.js";
import { firstFrom } from "./strip.js";

const LEAST_BETWEEN_LINES = 24;
// With more steps than this in view, the view is of no one step.
const MOST_IN_VIEW = 3;

export class Steps {
  /** @param {Loop} loop @param {NonNullable<JobReport["steps"]>} figures of the report */
  constructor(loop, { count, warmup_count }) {
    this.loop = { ...loop, count, warmup_count };
    let time = 0;
    const edges = loop.edges.map((distance) => (time += distance));
    this.starts = edges.filter((_, index) => index % 2 === 0);
    this.ends = edges.filter((_, index) => index % 2 === 1);
  }

  /** @param {number} step @returns {Span} */
  span(step) {
    return { from: this.starts[step - this.loop.first], to: this.ends[step - this.loop.first] };
  }

  /** The step that a view is of, if there is one, and those before and after its middle.
   * @param {Span} view */
  around({ from, to }) {
    const middle = (from + to) / 2;
    const next = firstFrom(this.starts, middle);
    const [start, end] = [this.starts[next - 1], this.ends[next - 1]];
    const isOfOne = middle <= end && to - from <= MOST_IN_VIEW * (end - start);
    /** @param {number} index */
    const step = (index) => (index in this.starts ? this.loop.first + index : null);
    return {
      previous: step(next - (isOfOne ? 2 : 1)),
      current: isOfOne ? step(next - 1) : null,
      next: step(next),
    };
  }

  /** @param {number[]} steps consecutive ones */
  name(steps) {
    const [count, ...own] = [this.loop.count, ...steps].map((n) => n.toLocaleString("en"));
    return `${own.length > 1 ? `Steps ${own[0]} to` : "Step"} ${own.pop()} of ${count}`;
  }
}

/** Draws a line at each end of each step, unless they would crowd.
 * @param {import("./timeline.js").Frame} frame @param {Steps} steps */
export function paintSteps({ context, view, width, height, x, palette }, { starts, ends }) {
  const [first, end] = [firstFrom(ends, view.from), firstFrom(starts, view.to)];
  if ((end - first) * LEAST_BETWEEN_LINES > width) return;
  context.fillStyle = palette.theme.line;
  for (const time of [...starts.slice(first, end), ...ends.slice(first, end)]) {
    context.fillRect(Math.round(x(time)) - 1, 0, 1, height);
  }
}

/** @param {import("./app.js").App} app */
export function showSteps(app) {
  const { steps } = app;
  if (!steps) return;
  const { count, typical, warmup_count: warmUp } = steps.loop;
  byId("steps").hidden = false;
  byId("typical").onclick = () => app.showStep(typical);
  app.watch(["view"], () => {
    const around = steps.around(app.state.view);
    for (const id of /** @type {const} */ (["previous", "next"])) {
      const onclick = () => app.showStep(around[id]);
      Object.assign(byId(id), { onclick, disabled: around[id] === null });
    }
    const { current } = around;
    if (current === null) return fill("step", `${count.toLocaleString("en")} steps`);
    const { from, to } = steps.span(current);
    const note = ` · ${duration(to - from)}${current <= warmUp ? ", warm-up" : ""}`;
    fill("step", steps.name([current]), html("span.faint", note));
  });
}
