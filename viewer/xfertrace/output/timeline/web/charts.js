// The panel for one array: its bandwidth over time and against size, and the spread of its times.

import { button, coloured, html, withId } from "./dom.js";
import { duration, markedTime, moment, size } from "./format.js";
import { arrayColours } from "./palette.js";
import { Dots, bars, chart, linear, logarithmic } from "./plot.js";
import { traffic } from "./ranking.js";

const BINS = 40;
const MOST_OUTLIERS = 6;

/** @param {number[]} rows @param {(row: number) => number} value */
function extent(rows, value) {
  let [low, high] = [Infinity, -Infinity];
  for (const row of rows) {
    const own = value(row);
    if (own < low) low = own;
    if (own > high) high = own;
  }
  return { low, high };
}

/** @param {number} value */
const plain = (value) =>
  value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {string} text such as "10.0 µs" */
const trimmed = (text) => text.replace(/\.0+ /, " ");

/** @param {import("./app.js").App} app @param {ArrayRow} array */
export function chartsOf(app, array) {
  const events = app.source.whole;
  const { start, bytes, time, wait, count, excess, family } = events.columns;
  const isOwn = app.job.families.map((own) => own.array_id === array.id);
  /** @type {number[]} */
  const rows = [];
  for (let row = 0; row < start.length; row++) if (isOwn[family[row]]) rows.push(row);
  const colour = arrayColours(app.job)[array.id - 1];
  /** @param {number} row */
  const rateOf = (row) => (time[row] ? bytes[row] / time[row] : 0);
  /** @param {number} row */
  const sizeOf = (row) => bytes[row] / count[row];
  /** @param {number} row */
  const lengthOf = (row) => (time[row] + wait[row]) / count[row];
  /** @param {number} row */
  const show = (row) => {
    app.pick({ events, row });
    app.fit();
  };

  const [sizes, lengths] = [extent(rows, sizeOf), extent(rows, lengthOf)];
  const [first, last] = [start[rows[0]], start[rows[rows.length - 1]]];
  const margin = (last - first || last || 1000) * 0.03;
  const fastest = extent(rows, rateOf).high;
  const [factor, rateUnit] = fastest < 0.01 ? [1000, "MB/s"] : [1, "GB/s"];
  const byRate = linear(0, fastest * 1.1, (value) => plain(value * factor));
  const byStart = linear(first - margin, last + margin, (value, step) => moment(value, step, last));
  const bySize = logarithmic(sizes.low, sizes.high, (value) => trimmed(size(value)));
  const byLength = logarithmic(lengths.low, lengths.high, (value) => trimmed(duration(value)));
  const [overTime, overSize, spread] = [new Dots(), new Dots(), new Dots()];
  const counts = new Array(BINS).fill(0);
  for (const row of rows) {
    const [height, isOutlier] = [byRate.share(rateOf(row)), excess[row] > 0];
    overTime.add(byStart.share(start[row]), height, row, isOutlier);
    overSize.add(bySize.share(sizeOf(row)), height, row, isOutlier);
    const share = byLength.share(lengthOf(row));
    counts[Math.floor(share * BINS)] += count[row];
    if (isOutlier) spread.add(share, 0.12, row, true);
  }
  const byCount = linear(0, Math.max(...counts, 4), plain);

  const [median, p99, worst] = app.job.spreads[array.id].map((length) =>
    markedTime(length, array.time_basis),
  );
  const outliers = rows.filter((row) => excess[row] > 0).sort((a, b) => excess[b] - excess[a]);
  const slowest = rows.find((row) => lengthOf(row) === lengths.high) ?? rows[0];
  const buttons = (outliers.length ? outliers : [slowest])
    .slice(0, MOST_OUTLIERS)
    .map((row) => button("small", () => show(row), markedTime(lengthOf(row), array.time_basis)));
  const unit = array.time_basis === "estimated" ? `Estimated ${rateUnit}` : rateUnit;
  const means = events.header.step
    ? " Marks other than outliers are means of summarised copies."
    : "";
  return [
    html(
      "h2",
      coloured("span.swatch", colour),
      html("span.name", array.name),
      html("span.faint", `${array.direction} · ${traffic(array)}`),
    ),
    html(
      "div.columns",
      chart(`${unit} over time`, byStart, byRate, overTime.marks(colour, show)),
      chart(`${unit} against size`, bySize, byRate, overSize.marks(colour, show)),
      chart("Copies by time, with any wait", byLength, byCount, [
        ...bars(counts.map(byCount.share), colour),
        ...spread.marks(colour, show),
      ]),
    ),
    withId(
      "outliers",
      html(
        "p",
        `Median ${median}, p99 ${p99}, worst ${worst}.${means} ${outliers.length ? "Worst outliers:" : "Slowest:"}`,
        ...buttons,
      ),
    ),
  ];
}
