// The whole run's traffic, with the part that is in view. Start-up, the end of the process and the
// gaps between windows can take most of a run, so they are squeezed.

import { paintColumns } from "./axes.js";
import { freshCanvas } from "./dom.js";
import { greyOut, recordedParts } from "./recorded.js";
import { firstFrom } from "./strip.js";

/** @typedef {"start-up" | "work" | "end" | "unrecorded"} Kind */

const LEAST_WIDTH = 3;
const LEAST_FOR_TEXT = 54;
// The most room that all the parts of a kind get, as a share of what the work gets.
const MOST_ROOM = { "start-up": 0.12, work: 1, end: 0.02, unrecorded: 0.3 };
const MOST_FOR_ONE_GAP = 0.15;

/** @param {import("./app.js").App} app @returns {(Span & { kind: Kind })[]} */
function partsOf({ job, run, source }) {
  if (!job.work.length) return [{ ...run, kind: "work" }];
  const begun = job.steps?.steady_from ?? Math.min(...job.work.map((own) => own.from));
  const ended = Math.max(...job.work.map((own) => own.to), begun + 1);
  /** @type {(Span & { kind: Kind })[]} */
  const parts = [];
  let reached = run.from;
  /** @param {Kind} kind @param {number} to */
  const add = (kind, to) => {
    if (to > reached) parts.push({ kind, from: reached, to: (reached = to) });
  };
  const recorded = job.unrecorded.length ? recordedParts(job, source.whole.header) : [run];
  for (const { from, to } of recorded) {
    add("unrecorded", from);
    add("start-up", Math.min(begun, to));
    add("work", Math.min(ended, to));
    add("end", to);
  }
  add("end", run.to);
  return parts;
}

/** Maps a value from one ascending list of points to another.
 * @param {number} value @param {number[]} from @param {number[]} to */
function interpolate(value, from, to) {
  const next = Math.min(Math.max(firstFrom(from, value), 1), from.length - 1);
  const share = (value - from[next - 1]) / (from[next] - from[next - 1]);
  return to[next - 1] + share * (to[next] - to[next - 1]);
}

export class Minimap {
  /** @param {import("./app.js").App} app */
  constructor(app) {
    this.app = app;
    this.parts = partsOf(app);
    const totals = { "start-up": 0, work: 0, end: 0, unrecorded: 0 };
    for (const { kind, from, to } of this.parts) totals[kind] += to - from;
    let room = 0;
    const edges = this.parts.map(({ kind, from, to }) => {
      const work = totals.work || totals[kind];
      const own = (to - from) * Math.min((MOST_ROOM[kind] * work) / totals[kind], 1);
      return (room += kind === "unrecorded" ? Math.min(own, MOST_FOR_ONE_GAP * work) : own);
    });
    /** Where the parts meet: as times, and as shares of the width. */
    this.times = [app.run.from, ...this.parts.map((part) => part.to)];
    this.shares = [0, ...edges.map((edge) => edge / room)];
    /** For each pixel, as a share of the height.
     * @type {number[]} */
    this.traffic = [];
  }

  /** @param {number} share of the width */
  timeAt(share) {
    return interpolate(share, this.shares, this.times);
  }

  /** @param {number} width */
  measure(width) {
    const { HtoD: up, DtoH: down } = this.app.source.whole.flows;
    const times = Array.from({ length: width + 1 }, (_, left) => this.timeAt(left / width));
    const moved = times.map((time) => up.movedBy(time) + down.movedBy(time));
    // The square root keeps light traffic visible next to heavy traffic.
    const traffic = times
      .slice(1)
      .map((time, left) => (moved[left + 1] - moved[left]) / (time - times[left]))
      .map((rate) => Math.sqrt(Math.max(rate || 0, 0)));
    // Loading a model can dwarf all that follows, so it does not set the scale.
    const begun = this.parts.find((part) => part.kind === "work")?.from ?? 0;
    const most = Math.max(0, ...traffic.filter((_, left) => times[left] >= begun));
    this.traffic = traffic.map((own) => Math.min(own / (most || Math.max(...traffic) || 1), 1));
  }

  /** @param {import("./palette.js").Palette} palette */
  paint(palette) {
    const { context, width, height } = freshCanvas("minimap");
    const { theme } = palette;
    if (this.traffic.length !== width) this.measure(width);
    context.font = "11px system-ui, sans-serif";
    context.textBaseline = "middle";
    this.parts.forEach(({ kind }, index) => {
      const [left, right] = [this.shares[index] * width, this.shares[index + 1] * width];
      if (kind === "unrecorded") greyOut(context, palette, left, right, 0, height);
      // A window's first steps are squeezed too, but the process did not start there.
      if (kind !== "start-up" || index > 0 || right - left < LEAST_FOR_TEXT) return;
      context.fillStyle = theme.faint;
      context.fillText(kind, left + 4, height / 2);
      context.fillStyle = theme.line;
      context.fillRect(Math.round(right) - 1, 0, 1, height);
    });
    context.fillStyle = `${theme.faint}a0`;
    paintColumns(context, this.traffic, height, -(height - 6));
    const { view } = this.app.state;
    const [from, to] = [view.from, view.to].map(
      (time) => width * interpolate(time, this.times, this.shares),
    );
    const shown = Math.max(to - from, LEAST_WIDTH);
    const left = Math.min(from, width - shown);
    context.fillStyle = `${theme.accent}28`;
    context.fillRect(left, 0, shown, height);
    context.strokeStyle = theme.accent;
    context.strokeRect(left + 0.5, 0.5, shown - 1, height - 1);
  }
}
