// Where each row of the timeline lies, and its label.

import { byId, fill, html, withId } from "./dom.js";

export const RULER_HEIGHT = 24;
export const FLOW_HEIGHT = 64;
export const HEADING_HEIGHT = 20;
const [LEAST_LANE_HEIGHT, MOST_LANE_HEIGHT] = [34, 56];
const RANGE_HEIGHT = 19;
const IDLE_HEIGHT = 42;
const MARGIN = 3;
// A box that overlaps an earlier one starts this much lower, so that both show.
const INSET = 9;

export class Layout {
  /** @param {import("./events.js").Events} whole */
  constructor({ job, lanes }) {
    this.kinds = job.lanes.map((lane) => lane.kind);
    /** @type {HTMLElement[]} */
    const labels = [];
    let bottom = 0;
    /** @param {string} classes @param {number} height @param {string} text */
    const add = (classes, height, text) => {
      labels.push(Object.assign(html(`div.clipped.${classes}`, text), { title: text }));
      labels[labels.length - 1].style.height = `${height}px`;
      bottom += height;
      return { top: bottom - height, height };
    };
    const room = byId("stage").clientHeight - RULER_HEIGHT - FLOW_HEIGHT - 3 * HEADING_HEIGHT;
    const share = Math.floor(room / job.lanes.length);
    const laneHeight = Math.min(Math.max(share, LEAST_LANE_HEIGHT), MOST_LANE_HEIGHT);
    add("ruler", RULER_HEIGHT, "");
    add("flow", FLOW_HEIGHT, "Mean bandwidth");
    labels[1].append(withId("peaks", html("div.faint")));
    /** @type {{ top: number, height: number }[]} */
    this.headings = [];
    this.lanes = job.lanes.map((lane, number) => {
      const previous = job.lanes[number - 1];
      const isNewProcess = previous?.process !== lane.process;
      if (isNewProcess && job.report.processes.length > 1) {
        const { rank, pid, host } = job.report.processes[lane.process];
        const name = rank === null ? `Process ${pid ?? "?"}` : `Rank ${rank}, process ${pid}`;
        this.headings.push(add("heading.process", HEADING_HEIGHT, `${name} on ${host || "?"}`));
      }
      if (isNewProcess || previous.group !== lane.group) {
        this.headings.push(add("heading", HEADING_HEIGHT, lane.group));
      }
      const rangesHeight = RANGE_HEIGHT * Math.max(lanes[number].length, 1) + 2 * MARGIN;
      const least = lane.kind === "idle" ? IDLE_HEIGHT : 0;
      const height = lane.kind === "ranges" ? rangesHeight : Math.max(laneHeight, least);
      const place = add(`lane.${lane.kind}`, height, lane.name);
      if (lane.kind === "idle") {
        labels[labels.length - 1].append(withId(`idle-${number}`, html("div.faint")));
      }
      return place;
    });
    fill("lanes", ...labels);
  }

  get scroll() {
    return byId("lanes").scrollTop;
  }

  /** Returns the top and the height of a strip's boxes on the canvas.
   * @param {number} lane @param {number} depth */
  band(lane, depth) {
    const { top, height } = this.lanes[lane];
    const [first, room] = [top + MARGIN - this.scroll, height - 2 * MARGIN];
    if (this.kinds[lane] !== "ranges") {
      return { top: first + depth * INSET, height: room - depth * INSET };
    }
    return {
      top: first + Math.min(depth * RANGE_HEIGHT, room - RANGE_HEIGHT),
      height: RANGE_HEIGHT - 1,
    };
  }
}
