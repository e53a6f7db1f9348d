// A picture of where a copy's bytes lie in host memory: each line is one pitch of addresses.

import { html, svg, withId } from "./dom.js";
import { arrayOf } from "./events.js";
import { counted, size } from "./format.js";

/** @typedef {import("./app.js").Picked} Picked */

const WIDTH = 240;
const LINE = 12;
const MOST_LINES = 6;
const MOST_SLICES = 3;
const BETWEEN_SLICES = 10;

/** @param {number} lines @param {number} slices @param {number} share of a line that is copied
 * @param {string} colour @param {boolean} isLoop then the lines after the first are other copies */
function picture(lines, slices, share, colour, isLoop) {
  const [down, across] = [Math.min(lines, MOST_LINES), Math.min(slices, MOST_SLICES)];
  const width = (WIDTH + BETWEEN_SLICES) / across - BETWEEN_SLICES;
  const boxes = Array.from({ length: down * across }, (_, index) => {
    const line = index % down;
    const box = {
      x: Math.floor(index / down) * (width + BETWEEN_SLICES),
      y: line * LINE,
      height: LINE - 2,
    };
    const opacity = isLoop && line ? 0.45 : 1;
    return [
      svg("rect", { ...box, width, class: "skipped" }),
      svg("rect", {
        ...box,
        width: Math.max(width * share, 2),
        fill: colour,
        opacity,
        class: "copied",
      }),
    ];
  });
  return svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${down * LINE}`, "aria-hidden": "true" },
    ...boxes.flat(),
  );
}

/** @param {Picked} picked @param {string} colour */
export function shapeOf({ events, row }, colour) {
  const columns = events.columns;
  const [width, height, depth, pitch] = [
    columns.width,
    columns.height,
    columns.depth,
    columns.pitch,
  ].map((own) => own[row]);
  const bytes = columns.bytes[row];
  const hasHost = /H/.test(arrayOf(events.job, events.family(row))?.direction ?? "");
  const hasRowGaps = height > 1 && pitch > width;
  const hasSliceGaps = depth > 1 && pitch > 0 && columns.slice_pitch[row] > width * height;
  // For a 1D copy in a strided loop, events.sql gives the loop's step as the pitch.
  const stride = width === 0 && pitch > bytes ? pitch : 0;
  let text = `One run of ${size(bytes)}.`;
  let drawn = picture(1, 1, 1, colour, false);
  if (hasRowGaps) {
    const slices = depth > 1 ? `, in each of ${counted(depth, "slice")}` : "";
    text = `${counted(height, "row")} of ${size(width)}, ${size(pitch)} apart${slices}.`;
    drawn = picture(height, depth, width / pitch, colour, false);
  } else if (hasSliceGaps) {
    text = `${counted(depth, "slice")} of ${size(width * height)}, ${size(columns.slice_pitch[row])} apart.`;
    drawn = picture(depth, 1, (width * height) / columns.slice_pitch[row], colour, false);
  } else if (stride) {
    text += ` This call's neighbouring copies are ${size(stride)} apart.`;
    drawn = picture(MOST_LINES, 1, bytes / stride, colour, true);
  } else if (columns.segments[row] > 1) {
    text += ` The other side has ${counted(columns.segments[row], "segment")}.`;
  }
  const title = html("figcaption", hasHost ? "Shape in host memory" : "Shape at the source");
  return withId("shape", html("figure", title, drawn, html("p", text)));
}
