// Draws a device's idle time. A pixel is filled as high as the device idled in it, so that many
// short gaps between kernels do not look like one long one.

import { write, writeOnStripes } from "./boxes.js";
import { fill } from "./dom.js";
import { Flow } from "./flow.js";
import { percent } from "./format.js";
import { DIMMED } from "./palette.js";
import { isUnrecorded } from "./recorded.js";

/** @typedef {import("./timeline.js").Frame} Frame */
/** @typedef {import("./strip.js").Strip} Strip */
/** @typedef {import("./boxes.js").Band} Band */
/** The spans that look alike. `family` is that of one of them, and `flow` sums their time.
 * @typedef {{ family: number, isLit: boolean, flow: Flow }} Layer */

const LEAST_FOR_NAME = 44;

/** @param {Family} family */
const isUnseen = ({ cause }) => cause === "untimed" || cause === "skipped";

/** Stacks a column on each pixel's base, and raises the bases.
 * @param {CanvasRenderingContext2D} context @param {number[]} shares of the band's height
 * @param {number[]} bases @param {Band} band */
function stack(context, shares, bases, { top, height }) {
  const lows = bases.map((base) => Math.round(base * height));
  const highs = shares.map((share, left) => Math.round((bases[left] += share) * height));
  for (let left = 0, right = 1; left < lows.length; left = right++) {
    while (lows[right] === lows[left] && highs[right] === highs[left]) right++;
    const [low, high] = [lows[left], Math.min(highs[left], height)];
    if (high > low) context.fillRect(left, top + height - high, right - left, high - low);
  }
}

export class IdleLanes {
  /** @param {import("./app.js").App} app */
  constructor(app) {
    this.app = app;
    /** @type {WeakMap<Strip, Layer[]>} */
    this.layers = new WeakMap();
    app.watch(["array", "finding", "search"], () => (this.layers = new WeakMap()));
  }

  /** Idle time that is no array's is pale already, and so is never dimmed.
   * @param {number} family */
  isLit(family) {
    const { job, highlighted } = this.app;
    return !highlighted || highlighted[family] || !job.families[family].related_array_id;
  }

  /** The arrays' layers come first, and so lie lowest.
   * @param {Frame} frame @param {Strip} strip @returns {Layer[]} */
  layersOf({ events, palette }, strip) {
    const { families } = events.job;
    const isLit = families.map((_, family) => this.isLit(family));
    const looks = families.map((own, family) =>
      [!own.related_array_id, own.cause, palette.ofFamily[family], isLit[family]].join(),
    );
    /** @type {Map<string, { family: number } & Record<"starts" | "ends" | "times", number[]>>} */
    const alike = new Map();
    strip.rows.forEach((row, index) => {
      const family = events.columns.family[row];
      let own = alike.get(looks[family]);
      if (!own) alike.set(looks[family], (own = { family, starts: [], ends: [], times: [] }));
      own.starts.push(strip.starts[index]);
      own.ends.push(strip.ends[index]);
      own.times.push(events.columns.time[row]);
    });
    return [...alike.values()]
      .sort((a, b) => looks[a.family].localeCompare(looks[b.family]))
      .map(({ family, starts, ends, times }) => ({
        family,
        isLit: isLit[family],
        flow: new Flow(starts, ends, times),
      }));
  }

  /** @param {Frame} frame @param {number} lane @param {Band} band */
  paint(frame, lane, band) {
    const { context, events, palette, view, width } = frame;
    if (band.top > frame.height || band.top + band.height < 0) return;
    const [strip] = events.lanes[lane];
    const layers = strip ? (this.layers.get(strip) ?? this.layersOf(frame, strip)) : [];
    if (strip) this.layers.set(strip, layers);
    const bases = new Array(width).fill(0);
    let [idle, unseen] = [0, 0];
    for (const { family, isLit, flow } of layers) {
      const [own, colour] = [events.job.families[family], palette.ofFamily[family]];
      const time = flow.movedBy(view.to) - flow.movedBy(view.from);
      if (time <= 0) continue;
      context.globalAlpha = isLit ? 1 : DIMMED;
      if (isUnseen(own)) {
        unseen += time;
        context.fillStyle = palette.theme.faint;
        const underline = { top: band.top + band.height - 1, height: 1 };
        stack(context, flow.rates(view, width), new Array(width).fill(0), underline);
        continue;
      }
      idle += time;
      context.fillStyle = own.cause === "stall" ? palette.striped(colour) : colour;
      stack(context, flow.rates(view, width), bases, band);
    }
    context.globalAlpha = 1;
    if (strip) this.paintNames(frame, strip, band);
    this.showShare(lane, idle, unseen);
  }

  /** @param {Frame} frame @param {Strip} strip @param {Band} band */
  paintNames(frame, strip, { top, height }) {
    const { context, events, palette, view, width, x } = frame;
    const middle = top + height / 2;
    strip.visible(view, (LEAST_FOR_NAME * (view.to - view.from)) / width, (index) => {
      const row = strip.rows[index];
      const left = Math.max(x(strip.starts[index]), 0);
      const room = Math.min(x(strip.ends[index]), width) - left;
      const own = events.family(row);
      if (room < LEAST_FOR_NAME || events.columns.count[row] > 1) return;
      if (isUnseen(own) && isUnrecorded(events.job, own.process, events.onThread(row))) return;
      // The lane's label says that it is idle time.
      const name = events.name(row).replace(/^idle(,| for( the)?) /, "");
      const isLit = this.isLit(events.columns.family[row]);
      if (own.cause === "stall" && isLit) return writeOnStripes(frame, name, left, room, middle);
      const isColoured = isLit && own.cause !== "program" && !isUnseen(own);
      context.fillStyle = isColoured
        ? palette.inkOfFamily[events.columns.family[row]]
        : palette.theme.faint;
      write(context, name, left, room, middle);
    });
  }

  /** @param {number} lane @param {number} idle @param {number} unseen both within the view */
  showShare(lane, idle, unseen) {
    const { job, state } = this.app;
    const { from, to } = state.view;
    const work = job.work.find((own) => own.process === job.lanes[lane].process) ?? state.view;
    const seen = Math.min(to, work.to) - Math.max(from, work.from) - unseen;
    const whole = seen > 0.99 * (to - from) ? "the view" : "what is known";
    const share = `${percent(Math.min(idle, seen), seen)} of ${whole}`;
    fill(`idle-${lane}`, seen > 1e-4 * (to - from) ? share : "not known here");
  }
}
