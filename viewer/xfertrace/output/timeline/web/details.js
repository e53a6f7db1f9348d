// The panel for one event.

import { button, coloured, html, withId } from "./dom.js";
import { arrayOf } from "./events.js";
import { counted, duration, markedTime, moment, rate, size } from "./format.js";
import { arrayColours } from "./palette.js";
import { shapeOf } from "./shape.js";

/** @typedef {import("./app.js").Picked} Picked */

/** Returns the one line of the tooltip.
 * @param {Picked} picked */
export function summaryOf({ events, row }) {
  const { count, bytes, time, span } = events.columns;
  const family = events.family(row);
  const isUntimed = family.stream === null && ["kernel", "fill"].includes(family.category);
  const length = family.array_id !== null || time[row] ? time[row] : span[row];
  return [
    `${isUntimed ? "launch of " : ""}${events.name(row)}`,
    count[row] > 1 && counted(count[row], "event"),
    arrayOf(events.job, family)?.direction,
    bytes[row] > 0 && size(bytes[row]),
    family.category !== "unfinished" &&
      !(isUntimed && count[row] > 1) &&
      markedTime(length, family.time_basis),
  ]
    .filter(Boolean)
    .join(" · ");
}

/** @param {Picked} picked @returns {[string, string | false | null][]} */
function facts({ events, row }) {
  const { start, span, wait, device_time: onDevice, count, bytes, time, excess } = events.columns;
  const family = events.family(row);
  const [isCopy, isOne] = [family.array_id !== null, count[row] === 1];
  const isTimed = family.stream !== null;
  const hasWork = isCopy || family.category === "kernel" || family.category === "fill";
  const lanes = [family.thread, family.stream].flatMap((lane) =>
    lane === null ? [] : events.job.lanes[lane].name,
  );
  /** @param {number} length */
  const share = (length) => markedTime(length, isTimed ? family.time_basis : null);
  return [
    ["Summarises", !isOne && `${counted(count[row], "event")}, whose sums follow`],
    ["Start", moment(start[row], 1000)],
    [
      "Time",
      isCopy && `${markedTime(time[row], family.time_basis)}, ${rate(bytes[row], time[row])}`,
    ],
    ["Outlier", excess[row] > 0 && `${duration(excess[row])} over the median`],
    [
      "On the host",
      family.category === "unfinished"
        ? "unknown"
        : isOne
          ? share(span[row])
          : !hasWork && duration(time[row]),
    ],
    ["Waiting", isCopy && (isTimed ? share(wait[row]) : "unknown")],
    ["On the device", hasWork && (isTimed ? share(onDevice[row]) : "unknown")],
    [
      "Bytes",
      (isCopy || bytes[row] > 0) &&
        `${family.is_inferred ? "~" : ""}${bytes[row].toLocaleString("en")}`,
    ],
    ["Kind", family.staging],
    ["Host memory", family.host_memory],
    ["Call", family.call],
    ["Rows", lanes.join(", ")],
  ];
}

/** A framework's frames would push the user's own out of sight, so long runs of them are folded.
 * @param {Job["origins"][number]["stack"]} stack */
function stackOf(stack) {
  /** @type {(typeof stack)[]} */
  const runs = [];
  stack.forEach((frame, depth) => {
    if (frame.is_users !== stack[depth - 1]?.is_users) runs.push([]);
    runs[runs.length - 1].push(frame);
  });
  return runs.map((run) => {
    const list = html("ol", ...run.map((frame) => html("li.name.clipped", frame.text)));
    if (run[0].is_users) return list;
    const summary = html("summary", counted(run.length, "library frame"));
    return run.length > 3 ? html("details.faint", summary, list) : html("div.faint", list);
  });
}

/** @param {import("./app.js").App} app @param {Picked} picked */
export function detailsOf(app, picked) {
  const { events, row } = picked;
  const family = events.family(row);
  const array = arrayOf(app.job, family);
  const colour = array && arrayColours(app.job)[array.id - 1];
  const { place, source, stack } = app.job.origins[family.origin];
  const device = array?.device_name ? `, ${array.device_name} on the device` : "";
  return [
    html(
      "h2",
      colour && coloured("span.swatch", colour),
      html("span.name", events.name(row)),
      html("span.faint", `${array ? `${array.direction} copy${device}` : family.category} `),
      button("small", () => app.fit(), "Zoom to it"),
      " ",
      array && button("small", () => app.choose({ array: array.id }), "All its copies"),
    ),
    html(
      "div.columns",
      html(
        "dl",
        ...facts(picked).flatMap(([term, text]) =>
          text ? [html("dt", term), html("dd", text)] : [],
        ),
      ),
      stack.length > 0 &&
        html(
          "div",
          html("h3", place ?? "Unknown place"),
          source && withId("source", html("code", source)),
          html("h3", "Stack, innermost first"),
          ...stackOf(stack),
        ),
      colour && events.columns.count[row] === 1 && shapeOf(picked, colour),
    ),
  ];
}
