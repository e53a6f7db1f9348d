// The state as the fragment of a URL, so that a link shows what its sender saw.

/** @param {string | null} text @param {number} count */
function numbers(text, count) {
  const values = text ? text.split("_").map(Number) : [];
  return values.length === count && values.every(Number.isFinite) ? values : null;
}

/** @param {string | null} text @returns {Span | null} */
function span(text) {
  const [from, to] = numbers(text, 2) ?? [0, 0];
  return from < to ? { from, to } : null;
}

/** @param {string | null} text @param {unknown[]} list counted from 1 */
function member(text, list) {
  return list[Number(text) - 1] ? Number(text) : null;
}

/** What is missing or makes no sense is left at its default.
 * @param {string} url @param {Job} job @param {Span} firstView @returns {State} */
export function readUrl(url, job, firstView) {
  const given = new URLSearchParams(new URL(url).hash.slice(1));
  return {
    view: span(given.get("view")) ?? firstView,
    selection: span(given.get("selection")),
    array: member(given.get("array"), job.report.arrays),
    finding: member(given.get("finding"), job.report.findings),
    search: given.get("search") ?? "",
    event: numbers(given.get("event"), 3),
    theme: ["light", "dark"].find((theme) => theme === given.get("theme")) ?? null,
  };
}

/** @param {State} state */
export function writeUrl(state) {
  const fragment = new URLSearchParams();
  for (const [key, value] of Object.entries(state)) {
    if (!value) continue;
    const parts = typeof value === "object" ? Object.values(value).map(Math.round) : [value];
    fragment.set(key, parts.join("_"));
  }
  history.replaceState(null, "", `#${fragment}`);
}
