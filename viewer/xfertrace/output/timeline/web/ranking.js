// The arrays by time, for the whole run or the selected part of it.

import { button, byId, coloured, fill, html } from "./dom.js";
import {
  copiesCounted,
  counted,
  duration,
  markedTime,
  percent,
  rate,
  size,
  where,
} from "./format.js";
import { arrayColours } from "./palette.js";

const DIRECTIONS = ["HtoD", "DtoH", "DtoD", "PtoP", "HtoH"];
const FIRST_UPLOADS = 6;
const FIRST_OTHERS = 3;
const MORE = 50;

/** @param {ArrayRow[]} arrays @param {"time_ns" | "bytes" | "copies"} key */
const total = (arrays, key) => arrays.reduce((sum, array) => sum + array[key], 0);

/** @param {ArrayRow} array */
export const traffic = (array) =>
  [
    copiesCounted(array.copies),
    `${array.inferred_copies ? "~" : ""}${size(array.bytes)}`,
    rate(array.bytes, array.time_ns),
    array.host_memory,
    array.contiguous === false && "strided",
    array.staging_ns > 0 &&
      `${percent(array.staging_ns, array.time_ns)} staging${array.staging ? ` (${array.staging})` : ""}`,
    array.shape && `[${array.shape.join(", ")}]`,
    array.dtype,
    array.parts.length > 0 && counted(array.parts.length, "part"),
  ]
    .filter(Boolean)
    .join(" · ");

export class Ranking {
  /** @param {import("./app.js").App} app */
  constructor(app) {
    this.app = app;
    this.colours = arrayColours(app.job);
    /** Null if the server did not answer.
     * @type {ArrayRow[] | null} */
    this.arrays = app.job.report.arrays;
    /** The time that `arrays` are for.
     * @type {Span | null} */
    this.span = null;
    this.isRanking = false;
    this.extra = 0;
    app.watch(["selection"], () => this.rank());
    app.watch(["array", "search"], () => this.show());
  }

  /** Ranks the arrays for the latest selection. Only one request runs at a time, because a drag
   * makes selections faster than the server answers. */
  async rank() {
    if (this.isRanking) return;
    this.isRanking = true;
    while (this.span !== this.app.state.selection) {
      const span = this.app.state.selection;
      this.arrays = span ? await this.app.source.arraysWithin(span) : this.app.job.report.arrays;
      this.span = span;
      this.show();
    }
    this.isRanking = false;
  }

  show() {
    const { app, span, arrays } = this;
    const focused = byId("arrays").contains(document.activeElement) && document.activeElement?.id;
    const title = span
      ? `Arrays in the selected ${duration(span.to - span.from)}`
      : "Arrays by time";
    const sections = DIRECTIONS.flatMap((direction) =>
      this.sectionOf(
        direction,
        (arrays ?? []).filter((array) => array.direction === direction),
      ),
    );
    const why = !arrays
      ? "Unknown: the server did not answer."
      : arrays.length
        ? "No array matches."
        : span
          ? "No copy starts in this time."
          : "No copies.";
    fill(
      "arrays",
      html("h2", title, span && button("small", () => app.set({ selection: null }), "Clear")),
      ...(sections.length ? sections : [html("p.faint", why)]),
    );
    if (focused) document.getElementById(focused)?.focus();
  }

  /** @param {string} direction @param {ArrayRow[]} arrays */
  sectionOf(direction, arrays) {
    const { job, highlighted, state } = this.app;
    const ids = new Set(job.families.map((family, index) => highlighted?.[index] && family.array_id));
    const matching = arrays.filter((array) => !state.search || ids.has(array.id));
    if (!matching.length) return [];
    const most = (direction === "HtoD" ? FIRST_UPLOADS : FIRST_OTHERS) + this.extra;
    const shown = matching.filter((array, rank) => rank < most || array.id === state.array);
    const time = total(arrays, "time_ns");
    const basis = ["estimated", "host_only"].find((own) =>
      arrays.some((a) => a.time_basis === own),
    );
    const sums = [
      copiesCounted(total(arrays, "copies")),
      size(total(arrays, "bytes")),
      markedTime(time, basis ?? null),
    ];
    const showMore = () => {
      this.extra += MORE;
      this.show();
    };
    const hidden = matching.length - shown.length;
    return [
      html("h3", html("b", direction), sums.join(" · ")),
      ...shown.flatMap((array) => [this.row(array, time), this.partsOf(array)]),
      hidden > 0 && button("small", showMore, counted(hidden, "more array")),
    ];
  }

  /** The chosen array unfolds into its parts.
   * @param {ArrayRow} array */
  partsOf(array) {
    if (this.app.state.array !== array.id || !array.parts.length) return null;
    const items = array.parts.map((part) =>
      html(
        "li",
        Object.assign(html("span.clipped", part.name), { title: part.name }),
        html("span.faint", `${size(part.bytes)} · ${markedTime(part.time_ns, array.time_basis)}`),
      ),
    );
    return html("ol.parts", ...items);
  }

  /** @param {ArrayRow} array @param {number} time of its direction */
  row(array, time) {
    const isChosen = this.app.state.array === array.id;
    const colour = this.colours[array.id - 1];
    const bar = coloured("span.bar", colour);
    bar.style.width = `${(100 * array.time_ns) / (time || 1)}%`;
    const own = where(array.sites[0]);
    const place = [array.name.includes(own) ? "" : own, array.distinction]
      .filter(Boolean)
      .join(", ");
    const row = button(
      "row",
      () => this.app.choose({ array: isChosen ? null : array.id }),
      html(
        "span.clipped",
        coloured("span.swatch", colour),
        html("span.name", array.name),
        " ",
        html("span.faint", place),
      ),
      bar,
      html("span.time", markedTime(array.time_ns, array.time_basis)),
      html("span.about.faint.clipped", traffic(array)),
      html("span.share.faint", percent(array.time_ns, time)),
    );
    row.setAttribute("aria-pressed", `${isChosen}`);
    return Object.assign(row, {
      id: `array-${array.id}`,
      title: `${array.name} ${place}\n${traffic(array)}`,
    });
  }
}
