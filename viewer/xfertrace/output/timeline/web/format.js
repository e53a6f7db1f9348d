// Formats numbers in the same way as output/units.py, which tests/timeline/test_units.py checks.

/** @param {number} value */
export const threeFigures = (value) => value.toFixed(value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2);

/** @param {number} value @param {string[]} units */
function scaled(value, units) {
  if (value < 999.5) return `${value.toFixed(0)} ${units[0]}`;
  let index = 0;
  for (; value >= 999.5 && index < units.length - 1; index++) value /= 1000;
  return `${threeFigures(value)} ${units[index]}`;
}

const TIME_UNITS = ["ns", "µs", "ms", "s"];

/** @param {number} nanoseconds */
export const duration = (nanoseconds) => scaled(nanoseconds, TIME_UNITS);

/** @param {number} bytes */
export const size = (bytes) => scaled(bytes, ["B", "kB", "MB", "GB", "TB", "PB"]);

/** @param {number} bytes @param {number} nanoseconds */
export function rate(bytes, nanoseconds) {
  const value = bytes / nanoseconds;
  return `${!nanoseconds ? "?" : value < 0.005 ? "<0.01" : threeFigures(value)} GB/s`;
}

/** @param {number} part @param {number} whole */
export function percent(part, whole) {
  const share = (100 * part) / whole;
  if (!whole) return "?";
  return share > 0 && share < 0.05 ? "<0.1%" : `${share.toFixed(share < 9.95 ? 1 : 0)}%`;
}

/** @param {number} count @param {string} one @param {string} many */
export const counted = (count, one, many = `${one}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

/** @param {number} count */
export const copiesCounted = (count) => counted(count, "copy", "copies");

/** The report's marks for an estimate and for a time that the host alone measured.
 * @param {number} nanoseconds @param {string | null} basis */
export const markedTime = (nanoseconds, basis) =>
  (basis === "estimated" ? "~" : basis === "host_only" ? "*" : "") + duration(nanoseconds);

/** A point in time, with enough digits to tell it from one `step` away.
 * @param {number} time @param {number} step @param {number} largest chooses the unit */
export function moment(time, step, largest = Math.abs(time)) {
  const unit = Math.max(Math.min(Math.floor(Math.log10(largest || 1) / 3), 3), 0);
  const decimals = Math.max(Math.ceil(3 * unit - Math.log10(step) - 1e-9), 0);
  return `${(time / 1000 ** unit).toFixed(Math.min(decimals, 3 * unit))} ${TIME_UNITS[unit]}`;
}

/** The least of 1, 2, 5, 10, 20 and so on that is no less than `value`.
 * @param {number} value */
export function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 2, 5].find((factor) => power * factor >= value) ?? 10);
}

/** @param {Site | undefined} site */
export const where = (site) => (site?.file ? `${site.file.split("/").pop()}:${site.line}` : "");

/** The word before a finding's saving.
 * @param {Finding} finding */
export const howSure = ({ saving_basis: basis, is_rough: isRough }) =>
  basis === "at_most" ? "at most" : isRough ? "roughly" : "about";
