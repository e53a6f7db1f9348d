// The state of the view, what follows from it, and the ways to change it.

import { arrayOf, nameOf } from "./events.js";
import { recordedParts } from "./recorded.js";
import { Source } from "./source.js";
import { Steps } from "./steps.js";
import { firstFrom } from "./strip.js";
import { readUrl } from "./url.js";

/** @typedef {import("./events.js").Events} Events */
/** @typedef {{ events: Events, row: number }} Picked */
/** @typedef {keyof State | "events"} Change */

const SHORTEST_VIEW_NS = 1000;
const MARGIN = 0.08;
/** The category of the calls that a finding is about, besides its arrays' copies.
 * @type {Record<string, string>} */
const CALLS_OF_FINDING = { pinning_cost: "pinning", allocation: "allocation" };

/** @param {Span} span @param {number} share of its length, on each side @returns {Span} */
const padded = ({ from, to }, share) => ({
  from: from - (to - from) * share,
  to: to + (to - from) * share,
});

export class App {
  /** @param {Events} whole @param {Events | null} opening */
  constructor(whole, opening) {
    this.job = whole.job;
    this.source = new Source(whole, opening, () => this.announce(["events"]));
    this.run = padded(
      { from: whole.header.from, to: Math.max(whole.header.to, SHORTEST_VIEW_NS) },
      0.01,
    );
    const { steps, report } = this.job;
    this.steps = steps && report.steps && new Steps(steps, report.steps);
    this.firstView = this.findFirstView();
    this.state = readUrl(location.href, this.job, this.firstView);
    /** @type {[Change[], () => void][]} */
    this.watchers = [];
    /** For each family of events, whether it is highlighted. It is null while nothing is chosen.
     * @type {boolean[] | null} */
    this.highlighted = null;
    /** @type {Picked | null} */
    this.picked = null;
    this.set(this.state);
  }

  /** The typical step, unless there is none or something failed. The whole run would not do,
   * because start-up and the gaps between windows can take most of it. */
  findFirstView() {
    const { job, steps } = this;
    const hasFailed = job.report.post_mortems.length > 0;
    if (steps && !hasFailed) return padded(steps.span(steps.loop.typical), MARGIN);
    const busy = this.source.whole.busySpan();
    if (!busy) return this.run;
    const parts = hasFailed ? [] : recordedParts(job, busy);
    const [longest] = parts.sort((a, b) => b.to - b.from - (a.to - a.from));
    return padded(longest ?? busy, MARGIN);
  }

  /** @param {Span} span */
  show(span) {
    this.set({ view: padded(span, MARGIN) });
  }

  /** @param {number | null | undefined} step */
  showStep(step) {
    if (this.steps && typeof step === "number") this.show(this.steps.span(step));
  }

  /** Calls `react` now, and again whenever one of `changes` happens.
   * @param {Change[]} changes @param {() => void} react */
  watch(changes, react) {
    this.watchers.push([changes, react]);
    react();
  }

  /** @param {Partial<State>} changed */
  set(changed) {
    this.state = { ...this.state, ...changed };
    const { view, selection } = changed;
    if (view) this.source.follow((this.state.view = this.withinRun(view)));
    if (selection) this.state.selection = this.source.snapped(selection);
    const isNewChoice = ["array", "finding", "search"].some((key) => key in changed);
    if (isNewChoice) this.highlighted = this.findHighlighted();
    this.announce(/** @type {Change[]} */ (Object.keys(changed)));
  }

  /** @param {Change[]} changes */
  announce(changes) {
    if (changes.includes("event") || changes.includes("events")) this.findPicked();
    for (const [wanted, react] of this.watchers) {
      if (wanted.some((change) => changes.includes(change))) react();
    }
  }

  findPicked() {
    const { event } = this.state;
    const candidates = [this.source.shown, this.picked?.events, this.source.whole];
    this.picked = null;
    for (const events of candidates) {
      const row = event && events ? events.find(event) : null;
      if (events && row !== null) this.picked ??= { events, row };
    }
  }

  /** @param {Span} view @returns {Span} */
  withinRun(view) {
    const length = Math.min(
      Math.max(view.to - view.from, SHORTEST_VIEW_NS),
      this.run.to - this.run.from,
    );
    const centred = (view.from + view.to - length) / 2;
    const from = Math.min(Math.max(centred, this.run.from), this.run.to - length);
    return { from, to: from + length };
  }

  /** @param {(string | null | undefined)[]} texts */
  matches(texts) {
    const wanted = this.state.search.toLowerCase();
    return texts.some((text) => text?.toLowerCase().includes(wanted));
  }

  findHighlighted() {
    const { job } = this;
    const { array, finding, search } = this.state;
    if (search) {
      return job.families.map((family) => {
        const { place } = job.origins[family.origin];
        return this.matches([
          nameOf(job, family),
          arrayOf(job, family)?.device_name,
          family.call,
          place,
        ]);
      });
    }
    if (array) return job.families.map((own) => (own.array_id ?? own.related_array_id) === array);
    if (!finding) return null;
    const { kind, array_ids: ids } = job.report.findings[finding - 1];
    return job.families.map(
      ({ category, array_id: id, related_array_id: related }) =>
        ids.includes(id ?? related ?? 0) || category === CALLS_OF_FINDING[kind],
    );
  }

  /** @param {Events} events @param {number} row */
  isHighlighted(events, row) {
    const finding = this.job.report.findings[(this.state.finding ?? 0) - 1];
    if (finding?.kind === "outliers" && !events.columns.excess[row]) return false;
    const isNamed = this.state.search && events.columns.label[row] > 0;
    return isNamed
      ? this.matches([events.name(row)])
      : !this.highlighted || this.highlighted[events.columns.family[row]];
  }

  /** Highlights an array, a finding or a search, and clears the other two.
   * @param {Partial<State>} choice */
  choose(choice) {
    this.set({ array: null, finding: null, search: "", event: null, ...choice });
  }

  /** @param {number} factor of the view's length @param {number} anchor the share of it that stays put */
  zoom(factor, anchor) {
    const { from, to } = this.state.view;
    const length = Math.max((to - from) * factor, SHORTEST_VIEW_NS);
    const start = from + (to - from - length) * anchor;
    this.set({ view: { from: start, to: start + length } });
  }

  /** @param {number} share of the view's length */
  pan(share) {
    const { from, to } = this.state.view;
    this.set({ view: { from: from + (to - from) * share, to: to + (to - from) * share } });
  }

  /** @param {Picked} picked */
  pick(picked) {
    this.picked = picked;
    this.set({ event: picked.events.key(picked.row) });
  }

  /** Zooms to the picked event, or else to the selected time. */
  fit() {
    const { picked } = this;
    if (picked) {
      const call = picked.events.onThread(picked.row);
      const work = picked.events.onStream(picked.row) ?? call;
      const both = { from: Math.min(call.from, work.from), to: Math.max(call.to, work.to) };
      this.set({ view: padded(both, 0.75) });
    } else {
      this.set({
        view: this.state.selection ? padded(this.state.selection, 0.05) : this.firstView,
      });
    }
  }

  /** Picks the next copy or match, and brings it into view.
   * @param {1 | -1} way */
  step(way) {
    const events = this.source.shown;
    const { start } = events.columns;
    const { view, event } = this.state;
    const current = event && events.find(event);
    const edge = firstFrom(start, event ? event[0] : way > 0 ? view.from : view.to);
    const first = current === null ? edge + Math.min(way, 0) : current + way;
    // Wrap around at the ends only if these events cover the whole run.
    const count =
      events === this.source.whole ? start.length : way > 0 ? start.length - first : first + 1;
    for (let tried = 0; tried < count; tried++) {
      const row = (first + way * tried + start.length) % start.length;
      const { array_id: id, cause } = events.family(row);
      if (this.highlighted ? !cause && this.isHighlighted(events, row) : id !== null) {
        return this.reveal({ events, row });
      }
    }
    if (events === this.source.whole) return;
    // The fetched detail has no further match, so drop it and go on in the whole run's summary.
    const beyond = way > 0 ? events.header.to : events.header.from;
    this.source.detail = this.picked = null;
    this.state.event = [beyond, -1, 0];
    this.step(way);
  }

  /** @param {Picked} picked */
  reveal(picked) {
    this.pick(picked);
    const { from, to } = this.state.view;
    const time = picked.events.columns.start[picked.row];
    if (time < from || time > to) this.pan((time - from) / (to - from) - 0.5);
  }
}
