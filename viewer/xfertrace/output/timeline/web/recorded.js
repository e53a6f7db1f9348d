// What was recorded of a run that has windows, and what was not.

import { RULER_HEIGHT } from "./layout.js";

const LEAST_FOR_TEXT = 84;

/** The parts of a span in which any process was recording, in order.
 * @param {Job} job @param {Span} span @returns {Span[]} */
export function recordedParts({ unrecorded, report }, span) {
  const changes = unrecorded
    .flatMap(({ from, to }) => [
      [from, 1],
      [to, -1],
    ])
    .sort((a, b) => a[0] - b[0] || a[1] - b[1]);
  const parts = [];
  let [from, silent] = [span.from, 0];
  for (const [time, change] of changes) {
    if (silent === report.processes.length) from = Math.max(from, time);
    silent += change;
    if (silent === report.processes.length) parts.push({ from, to: Math.min(time, span.to) });
  }
  return [...parts, { from, to: span.to }].filter((part) => part.from < part.to);
}

/** Whether any of a span lies outside a process's windows.
 * @param {Job} job @param {number} process @param {Span} span */
export const isUnrecorded = ({ unrecorded }, process, { from, to }) =>
  unrecorded.some((own) => own.process === process && own.from < to && from < own.to);

/** Greys out a box, and says why if there is room.
 * @param {CanvasRenderingContext2D} context @param {import("./palette.js").Palette} palette
 * @param {number} left @param {number} right @param {number} top @param {number} bottom */
export function greyOut(context, { theme }, left, right, top, bottom) {
  context.fillStyle = theme.pale;
  context.fillRect(left, top, right - left, bottom - top);
  if (right - left < LEAST_FOR_TEXT) return;
  context.fillStyle = theme.faint;
  context.textAlign = "center";
  context.fillText("not recorded", (left + right) / 2, (top + bottom) / 2);
  context.textAlign = "left";
}

/** @param {import("./timeline.js").Frame} frame @param {import("./layout.js").Layout} layout */
export function paintUnrecorded({ context, events, palette, view, width, height, x }, layout) {
  const { unrecorded, lanes, report } = events.job;
  for (const { process, from, to } of unrecorded) {
    if (to <= view.from || from >= view.to) continue;
    const own = layout.lanes.filter((_, lane) => lanes[lane].process === process);
    if (!own.length) continue;
    const last = own[own.length - 1];
    const [top, bottom] =
      report.processes.length === 1
        ? [RULER_HEIGHT, height]
        : [own[0].top - layout.scroll, last.top + last.height - layout.scroll];
    greyOut(context, palette, Math.max(x(from), 0), Math.min(x(to), width), top, bottom);
  }
}
