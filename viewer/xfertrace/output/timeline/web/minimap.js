// The whole run's traffic, with the part that is in view.

import { paintColumns } from "./axes.js";
import { freshCanvas } from "./dom.js";

const LEAST_WIDTH = 3;

/** @param {import("./app.js").App} app @param {import("./palette.js").Palette} palette */
export function paintMinimap({ run, source, state }, { theme }) {
  const { context, width, height } = freshCanvas("minimap");
  const [up, down] = Object.values(source.whole.flows).map((flow) => flow.rates(run, width));
  // The square root keeps light traffic visible next to heavy traffic.
  const traffic = up.map((rate, index) => Math.sqrt(Math.max(rate + down[index], 0)));
  context.fillStyle = `${theme.faint}a0`;
  paintColumns(context, traffic, height, -(height - 6) / (Math.max(...traffic) || 1));
  const scale = width / (run.to - run.from);
  const shown = Math.max((state.view.to - state.view.from) * scale, LEAST_WIDTH);
  const left = Math.min((state.view.from - run.from) * scale, width - shown);
  context.fillStyle = `${theme.accent}28`;
  context.fillRect(left, 0, shown, height);
  context.strokeStyle = theme.accent;
  context.strokeRect(left + 0.5, 0.5, shown - 1, height - 1);
}
