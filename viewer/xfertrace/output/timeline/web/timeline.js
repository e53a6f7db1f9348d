// Draws the timeline, and says what lies under a point of it.

import { paintFlows, paintRuler } from "./axes.js";
import { paintStrip } from "./boxes.js";
import { byId, freshCanvas } from "./dom.js";
import { IdleLanes } from "./idle.js";
import { Layout, RULER_HEIGHT } from "./layout.js";
import { Minimap } from "./minimap.js";
import { DIMMED, Palette } from "./palette.js";
import { paintUnrecorded } from "./recorded.js";
import { paintSteps } from "./steps.js";
import { firstFrom } from "./strip.js";

/** @typedef {import("./app.js").Picked} Picked */
/** @typedef {import("./strip.js").Strip} Strip */
/** @typedef {object} Frame One drawing.
 * @property {CanvasRenderingContext2D} context
 * @property {number} width
 * @property {number} height
 * @property {Span} view
 * @property {(time: number) => number} x
 * @property {import("./events.js").Events} events
 * @property {Palette} palette */

const MOST_LINKS = 60;
const REACH_OF_POINTER = 3;

export class Timeline {
  /** @param {import("./app.js").App} app */
  constructor(app) {
    this.app = app;
    this.layout = new Layout(app.source.whole);
    this.palette = new Palette(app.job);
    this.minimap = new Minimap(app);
    this.idle = new IdleLanes(app);
    /** @type {WeakMap<Strip, Strip>} */
    this.highlightedParts = new WeakMap();
    this.isDue = false;
    app.watch(["theme"], () => (this.palette = new Palette(app.job)));
    app.watch(["array", "finding", "search"], () => (this.highlightedParts = new WeakMap()));
    const redraw = () => this.schedule();
    app.watch(
      ["view", "selection", "array", "finding", "search", "event", "events", "theme"],
      redraw,
    );
    byId("lanes").addEventListener("scroll", redraw);
    new ResizeObserver(redraw).observe(byId("timeline"));
  }

  schedule() {
    if (this.isDue) return;
    this.isDue = true;
    requestAnimationFrame(() => {
      this.isDue = false;
      this.paint();
      document.body.dataset.drawn = "";
    });
  }

  /** @param {Strip} strip of the events that are shown */
  highlightedPart(strip) {
    const { app } = this;
    const events = app.source.shown;
    const part =
      app.highlighted &&
      (this.highlightedParts.get(strip) ?? strip.filter((row) => app.isHighlighted(events, row)));
    if (part) this.highlightedParts.set(strip, part);
    return part ?? strip;
  }

  paint() {
    const { app, palette } = this;
    const { view, selection } = app.state;
    const canvas = freshCanvas("timeline");
    /** @param {number} time */
    const x = (time) => ((time - view.from) / (view.to - view.from)) * canvas.width;
    /** @type {Frame} */
    const frame = { ...canvas, view, x, events: app.source.shown, palette };
    const { context, width, height } = frame;
    context.font = "11px system-ui, sans-serif";
    context.textBaseline = "middle";
    context.fillStyle = palette.theme.panel;
    for (const heading of this.layout.headings) {
      context.fillRect(0, heading.top - this.layout.scroll, width, heading.height);
    }
    paintFlows(frame, RULER_HEIGHT - this.layout.scroll);
    if (app.steps) paintSteps(frame, app.steps);
    paintUnrecorded(frame, this.layout);
    this.paintLanes(frame);
    this.paintLinks(frame);
    paintRuler(frame);
    if (selection) {
      const [left, right] = [selection.from, selection.to].map((time) =>
        Math.min(Math.max(x(time), -2), width + 2),
      );
      context.fillStyle = `${palette.theme.accent}24`;
      context.fillRect(left, 0, right - left, height);
      context.fillStyle = palette.theme.accent;
      for (const edge of [left, right]) context.fillRect(edge, 0, 1, height);
    }
    this.minimap.paint(palette);
  }

  /** @param {Frame} frame */
  paintLanes(frame) {
    frame.events.lanes.forEach((strips, lane) => {
      if (this.layout.kinds[lane] === "idle") {
        return this.idle.paint(frame, lane, this.layout.band(lane, 0));
      }
      const isOnStream = this.layout.kinds[lane] === "stream";
      for (const isHighlighted of this.app.highlighted ? [false, true] : [true]) {
        frame.context.globalAlpha = isHighlighted ? 1 : DIMMED;
        strips.forEach((strip, depth) => {
          const band = this.layout.band(lane, depth);
          if (band.top > frame.height || band.top + band.height < 0) return;
          paintStrip(frame, isHighlighted ? this.highlightedPart(strip) : strip, band, isOnStream);
        });
      }
    });
  }

  /** Draws a curve from a call to its work on the device: for the picked event, and for all events
   * in view if they are few.
   * @param {Frame} frame */
  paintLinks(frame) {
    const { context, events, view, palette } = frame;
    const [first, end] = [view.from, view.to].map((time) => firstFrom(events.columns.start, time));
    context.strokeStyle = `${palette.theme.faint}80`;
    for (let row = first; row < end && end - first <= MOST_LINKS; row++) {
      if (this.app.isHighlighted(events, row)) this.paintLink(frame, { events, row }, false);
    }
    context.strokeStyle = palette.theme.text;
    context.lineWidth = 2;
    if (this.app.picked) this.paintLink(frame, this.app.picked, true);
    context.lineWidth = 1;
  }

  /** @param {Frame} frame @param {Picked} picked @param {boolean} isOutlined */
  paintLink({ context, x, width }, { events, row }, isOutlined) {
    const { thread, stream } = events.family(row);
    /** @param {number} lane @param {Span} span */
    const box = (lane, span) => {
      const holder = events.lanes[lane].findIndex(
        (strip) => strip.rows[firstFrom(strip.starts, span.from)] === row,
      );
      const [left, right] = [span.from, span.to].map((time) =>
        Math.min(Math.max(x(time), -width), 2 * width),
      );
      const { top, height } = this.layout.band(lane, Math.max(holder, 0));
      if (isOutlined) context.strokeRect(left, top, Math.max(right - left, 1), height);
      return { left, top, bottom: top + height };
    };
    const call = box(thread, events.onThread(row));
    const span = events.onStream(row);
    if (stream === null || !span) return;
    const work = box(stream, span);
    const middle = (call.bottom + work.top) / 2;
    context.beginPath();
    context.moveTo(call.left, call.bottom);
    context.bezierCurveTo(call.left, middle, work.left, middle, work.left, work.top);
    context.stroke();
  }

  /** @param {number} x @param {number} y on the canvas @returns {Picked | null} */
  eventAt(x, y) {
    const { view } = this.app.state;
    const events = this.app.source.shown;
    const pixel = (view.to - view.from) / byId("timeline").clientWidth;
    const time = view.from + x * pixel;
    const strips = events.lanes.flatMap((own, lane) =>
      own.filter((_, depth) => {
        const { top, height } = this.layout.band(lane, depth);
        return y >= Math.max(top, RULER_HEIGHT) && y <= top + height;
      }),
    );
    // What is drawn on top comes first, and a box under the pointer before one beside it.
    strips.reverse();
    for (const reach of [0.5 * pixel, REACH_OF_POINTER * pixel]) {
      for (const strip of [...strips.map((own) => this.highlightedPart(own)), ...strips]) {
        let row = -1;
        const near = { from: time - reach, to: time + reach };
        strip.visible(near, 2 * reach, (index) => (row = strip.rows[index]));
        if (row >= 0) return { events, row };
      }
    }
    return null;
  }
}
