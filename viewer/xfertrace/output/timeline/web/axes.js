// The ruler and the bandwidth track.

import { fill, html } from "./dom.js";
import { moment, rate, roundUp } from "./format.js";
import { FLOW_HEIGHT, RULER_HEIGHT } from "./layout.js";

/** @typedef {import("./timeline.js").Frame} Frame */

const LEAST_BETWEEN_TICKS = 110;

/** @param {Frame} frame */
export function paintRuler({ context, width, view, x, palette }) {
  context.fillStyle = palette.theme.panel;
  context.fillRect(0, 0, width, RULER_HEIGHT);
  const step = roundUp(((view.to - view.from) * LEAST_BETWEEN_TICKS) / Math.max(width, 1));
  for (let tick = Math.floor(view.from / step); tick * step < view.to; tick++) {
    const left = Math.round(x(tick * step));
    context.fillStyle = palette.theme.line;
    context.fillRect(left, 0, 1, RULER_HEIGHT);
    context.fillStyle = palette.theme.faint;
    context.fillText(moment(tick * step, step, view.to), left + 5, RULER_HEIGHT / 2);
  }
}

/** Uploads rise from a line and downloads hang from it, on one scale.
 * @param {CanvasRenderingContext2D} context @param {number[]} values
 * @param {number} baseline @param {number} scale pixels for 1, negative for upwards */
export function paintColumns(context, values, baseline, scale) {
  const heights = values.map((value) => Math.ceil(value * Math.abs(scale) - 1e-6));
  for (let left = 0, right = 1; left < heights.length; left = right++) {
    while (heights[right] === heights[left]) right++;
    if (heights[left] > 0) {
      context.fillRect(left, baseline, right - left, Math.sign(scale) * heights[left]);
    }
  }
}

/** @param {Frame} frame @param {number} top */
export function paintFlows({ context, width, view, events, palette }, top) {
  const [up, down] = [events.flows.HtoD, events.flows.DtoH].map((flow) => flow.rates(view, width));
  const [mostUp, mostDown] = [Math.max(...up, 0), Math.max(...down, 0)];
  const room = FLOW_HEIGHT / 2 - 3;
  const scale = room / (Math.max(mostUp, mostDown) || 1);
  const baseline = top + FLOW_HEIGHT / 2;
  context.fillStyle = palette.theme.line;
  context.fillRect(0, baseline, width, 1);
  context.fillStyle = `${palette.theme.accent}b0`;
  paintColumns(context, up, baseline, -scale);
  context.fillStyle = `${palette.theme.faint}b0`;
  paintColumns(context, down, baseline + 1, scale);
  /** @param {string} arrow @param {string} direction @param {number} most */
  const peak = (arrow, direction, most) => {
    const { arrays } = events.job.report;
    const isEstimate = arrays.some(
      (own) => own.direction === direction && own.time_basis === "estimated",
    );
    const figure = most > 0 ? `to ${isEstimate ? "~" : ""}${rate(most, 1)}` : "none";
    return html("div", `${arrow} ${direction} ${figure.replace("~<", "<")}`);
  };
  fill("peaks", peak("▲", "HtoD", mostUp), peak("▼", "DtoH", mostDown));
}
