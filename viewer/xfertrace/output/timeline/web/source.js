// Provides the events to draw. The page embeds the whole run, in summary if it is long, and fetches
// detail for the view from the server if there is one.

import { Events } from "./events.js";

const PAUSE_BEFORE_FETCH_MS = 100;

export class Source {
  /** @param {Events} whole @param {Events | null} opening the detail of the first view
   * @param {() => void} onChange */
  constructor(whole, opening, onChange) {
    this.whole = whole;
    this.onChange = onChange;
    this.hasMore = whole.job.is_served && whole.header.step > 0;
    /** @type {Events | null} */
    this.detail = opening;
    this.opening = opening;
    /** @type {Span} */
    this.view = whole.header;
    this.timer = 0;
    this.isFetching = false;
    this.isCutOff = false;
  }

  /** @param {string} base64 @param {Job | null} job */
  static embedded(base64, job) {
    const bytes =
      Uint8Array.fromBase64?.(base64) ?? Uint8Array.from(atob(base64), (c) => c.charCodeAt(0));
    return Events.unpack(new Blob([bytes]), job);
  }

  /** The finest events at hand that cover the view. */
  get shown() {
    const { detail, view, whole } = this;
    if (!detail) return whole;
    const { from, to } = detail.header;
    const isCovered =
      from <= Math.max(view.from, whole.header.from) && to >= Math.min(view.to, whole.header.to);
    return isCovered ? detail : whole;
  }

  /** @param {Span} view */
  follow(view) {
    this.view = view;
    if (this.shown === this.whole) this.detail = this.opening;
    clearTimeout(this.timer);
    if (this.hasMore) this.timer = setTimeout(() => this.refine(), PAUSE_BEFORE_FETCH_MS);
  }

  async refine() {
    const { from, to, step } = this.shown.header;
    const length = this.view.to - this.view.from;
    if (this.isFetching || step === 0 || to - from < 4 * length) return;
    this.isFetching = true;
    const detail = await this.fetch({ from: this.view.from - length, to: this.view.to + length });
    this.isFetching = false;
    if (detail) {
      this.detail = detail;
      this.follow(this.view);
    }
    this.onChange();
  }

  /** @param {Span} span @returns {Promise<Events | null>} */
  async fetch({ from, to }) {
    const answer = await fetch(`events?from=${Math.floor(from)}&to=${Math.ceil(to)}`).catch(
      () => null,
    );
    this.isCutOff = !answer?.ok;
    return answer?.ok ? Events.unpack(await answer.blob(), this.whole.job) : null;
  }

  /** Widens a span to whole steps of the summary if there is no server, so that totals are exact.
   * @param {Span} span @returns {Span} */
  snapped({ from, to }) {
    const step = (!this.hasMore && this.whole.header.step) || 1;
    const origin = this.whole.header.from;
    return {
      from: origin + Math.floor((from - origin) / step) * step,
      to: origin + Math.ceil((to - origin) / step) * step,
    };
  }

  /** @param {Span} span a snapped one @returns {Promise<ArrayRow[] | null>} */
  async arraysWithin(span) {
    const events = this.hasMore ? await this.fetch(span) : this.whole;
    return events && events.arraysWithin(span);
  }
}
