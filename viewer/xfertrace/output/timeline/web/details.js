// The panel for one event.

import { button, coloured, html, withId } from "./dom.js";
import { arrayOf } from "./events.js";
import { counted, duration, markedTime, moment, rate, size } from "./format.js";
import { arrayColours } from "./palette.js";
import { shapeOf } from "./shape.js";

/** @typedef {import("./app.js").Picked} Picked */

/** What each cause of idle time means.
 * @type {Record<string, string>} */
const CAUSES = {
  copy: "The next kernel, or the thread that launches it, was held up by this copy.",
  staging: "The thread that launches the next kernel was doing host work that only serves a copy.",
  stall:
    "This array's copy blocked its thread until the GPU had run out of work. Otherwise the thread would have queued the next kernels by now.",
  call: "The thread that launches the next kernel was in this call.",
  recorder: "The recorder held up the thread that launches the next kernel.",
  program: "The thread that launches the next kernel was in the program's own code, or asleep.",
  unknown: "Nothing in the trace shows what held up the next kernel. Another process may have had the GPU.",
  untimed: "Kernels may have run here that were not recorded or not timed.",
  skipped: "In a long run, idle time is worked out only around the step that the page opens on.",
};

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
      family.cause ? "Length" : "On the host",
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

/** A framework's frames would push the user's own out of sight, so those come first, and the whole
 * stack is folded below them.
 * @param {Job["origins"][number]["stack"]} stack */
function stackOf(stack) {
  /** @param {typeof stack} frames */
  const list = (frames) =>
    html(
      "ol",
      ...frames.map(({ text, is_users: isUsers }) =>
        Object.assign(html(`li.name.clipped${isUsers ? "" : ".faint"}`, text), { title: text }),
      ),
    );
  const own = stack.filter((frame) => frame.is_users);
  if (!own.length) return [html("h3", "Stack, innermost first"), list(stack)];
  const others = stack.length - own.length;
  const summary = html("summary.faint", `Whole stack, with ${counted(others, "library frame")}`);
  return [
    html("h3", "Your frames, innermost first"),
    list(own),
    others > 0 && html("details", summary, list(stack)),
  ];
}

/** @param {import("./app.js").App} app @param {Picked} picked */
export function detailsOf(app, picked) {
  const { events, row } = picked;
  const family = events.family(row);
  const array = arrayOf(app.job, family);
  const id = family.array_id ?? family.related_array_id;
  const colour = id !== null && arrayColours(app.job)[id - 1];
  const { place, source, stack } = app.job.origins[family.origin];
  const category = family.cause ? "" : family.category;
  const device = array?.device_name ? `, ${array.device_name} on the device` : "";
  return [
    html(
      "h2",
      colour && coloured("span.swatch", colour),
      html("span.name", events.name(row)),
      html("span.faint", `${array ? `${array.direction} copy${device}` : category} `),
      button("small", () => app.fit(), "Zoom to it"),
      " ",
      id !== null && button("small", () => app.choose({ array: id }), "All its copies"),
    ),
    html(
      "div.columns",
      html(
        "dl",
        ...facts(picked).flatMap(([term, text]) =>
          text ? [html("dt", term), html("dd", text)] : [],
        ),
      ),
      family.cause && html("p.faint", CAUSES[family.cause]),
      stack.length > 0 &&
        html(
          "div",
          html("h3", place ?? "Unknown place"),
          source && withId("source", html("code", source)),
          ...stackOf(stack),
        ),
      array && colour && events.columns.count[row] === 1 && shapeOf(picked, colour),
    ),
  ];
}
