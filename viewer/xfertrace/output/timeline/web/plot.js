// Small charts: their scales, axes and marks.

import { html, svg } from "./dom.js";
import { roundUp } from "./format.js";

const [WIDTH, HEIGHT] = [300, 140];
const [LEFT, RIGHT, TOP, BOTTOM] = [40, WIDTH - 12, 8, HEIGHT - 18];
const CELL = 3;
const MOST_TICKS = 5;
const MOST_CHARACTERS = 30;

/** @typedef {object} Scale
 * @property {(value: number) => number} share of the axis
 * @property {[number, string][]} ticks */

/** @param {number} low @param {number} high @param {(value: number, step: number) => string} label
 * @returns {Scale} */
export function linear(low, high, label) {
  const length = high - low || 1;
  const step = roundUp(length / MOST_TICKS);
  /** @type {[number, string][]} */
  const ticks = [];
  for (let tick = Math.ceil(low / step); tick * step <= low + length; tick++) {
    ticks.push([tick * step, label(tick * step, step)]);
  }
  return { share: (value) => (value - low) / length, ticks };
}

/** @param {number} low @param {number} high @param {(value: number) => string} label
 * @returns {Scale} */
export function logarithmic(low, high, label) {
  const first = Math.floor(Math.log10(Math.max(low, 1)));
  const last = Math.floor(Math.log10(Math.max(high, 1))) + 1;
  /** @type {[number, string][]} */
  const ticks = [];
  for (let power = first; power <= last; power += Math.ceil((last - first) / MOST_TICKS)) {
    ticks.push([10 ** power, label(10 ** power)]);
  }
  return { share: (value) => (Math.log10(Math.max(value, 1)) - first) / (last - first), ticks };
}

/** @param {number} share */
const across = (share) => LEFT + share * (RIGHT - LEFT);
/** @param {number} share */
const up = (share) => BOTTOM - share * (BOTTOM - TOP);

/** @param {string} title @param {Scale} x @param {Scale} y @param {SVGElement[]} marks */
export function chart(title, x, y, marks) {
  const grid = y.ticks.flatMap(([value, label]) => {
    const level = up(y.share(value));
    return [
      svg("line", { x1: LEFT, x2: RIGHT, y1: level, y2: level, class: "grid" }),
      svg("text", { x: LEFT - 5, y: level + 3, "text-anchor": "end" }, label),
    ];
  });
  const isCrowded = x.ticks.map(([, label]) => label).join("").length > MOST_CHARACTERS;
  const ticks = x.ticks.filter((_, index) => !isCrowded || index % 2 === 0);
  const labels = ticks.map(([value, label]) => {
    const anchor = x.share(value) > 0.92 ? "end" : "middle";
    const left = across(x.share(value)) + (anchor === "end" ? 10 : 0);
    return svg("text", { x: left, y: HEIGHT - 4, "text-anchor": anchor }, label);
  });
  const attributes = {
    viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
    preserveAspectRatio: "xMinYMin",
    role: "img",
    "aria-label": title,
  };
  return html(
    "figure",
    html("figcaption", title),
    svg("svg", attributes, ...grid, ...labels, ...marks),
  );
}

/** Keeps one dot in each small cell, so that a million make no more than a few thousand. */
export class Dots {
  constructor() {
    /** @type {Map<number, { x: number, y: number, row: number, isOutlier: boolean }>} */
    this.cells = new Map();
  }

  /** @param {number} xShare @param {number} yShare @param {number} row @param {boolean} isOutlier */
  add(xShare, yShare, row, isOutlier) {
    const [x, y] = [across(xShare), up(yShare)];
    const cell = Math.floor(x / CELL) * HEIGHT + Math.floor(y / CELL);
    if (isOutlier || !this.cells.has(cell)) this.cells.set(cell, { x, y, row, isOutlier });
  }

  /** @param {string} colour @param {(row: number) => void} onClick */
  marks(colour, onClick) {
    const dots = [...this.cells.values()].sort((a, b) => +a.isOutlier - +b.isOutlier);
    return dots.map(({ x, y, row, isOutlier }) => {
      const look = isOutlier ? { r: 3, class: "mark outlier" } : { r: 2.2, class: "mark" };
      const dot = svg("circle", { cx: x, cy: y, fill: colour, ...look });
      dot.addEventListener("click", () => onClick(row));
      return dot;
    });
  }
}

/** @param {number[]} shares of the height, for bars of equal width @param {string} colour */
export const bars = (shares, colour) =>
  shares.flatMap((share, index) => {
    const height = Math.max(BOTTOM - up(share), 2);
    const box = { x: across(index / shares.length), width: (RIGHT - LEFT) / shares.length - 1 };
    return share ? [svg("rect", { ...box, y: BOTTOM - height, height, fill: colour })] : [];
  });
