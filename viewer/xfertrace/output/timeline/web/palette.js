// Colours. Those of arrays are Okabe and Ito's, which people with colour blindness can tell apart.

const ARRAY_COLOURS = ["#e69f00", "#56b4e9", "#009e73", "#cc79a7", "#f0e442", "#0072b2", "#d55e00"];
const OTHER_ARRAYS = "#b5a489";
const THEMED = /** @type {const} */ ([
  "page",
  "panel",
  "line",
  "text",
  "faint",
  "accent",
  "danger",
  "kernel",
  "call",
  "wait",
  "range",
]);

export class Palette {
  /** @param {Job} job */
  constructor(job) {
    const style = getComputedStyle(document.documentElement);
    const entries = THEMED.map((name) => [name, style.getPropertyValue(`--${name}`).trim()]);
    /** @type {Record<typeof THEMED[number], string>} */
    const theme = (this.theme = Object.fromEntries(entries));
    /** @type {Record<string, string>} */
    const byCategory = {
      kernel: theme.kernel,
      fill: theme.kernel,
      pinning: theme.faint,
      wait: theme.wait,
      recorder: theme.wait,
      range: theme.range,
      failure: theme.danger,
      unfinished: theme.danger,
    };
    const ofArrays = arrayColours(job);
    this.ofFamily = job.families.map(({ array_id: id, staged_array_id: staged, category }) => {
      if (staged !== null) return blend(ofArrays[staged - 1], theme.wait);
      return id === null ? (byCategory[category] ?? theme.call) : ofArrays[id - 1];
    });
    this.inkOfFamily = this.ofFamily.map(inkOn);
  }
}

/** Returns a colour for each array. An array's uploads and downloads share one.
 * @param {Job} job */
export function arrayColours(job) {
  const names = job.report.arrays.map((array) => `${array.name}/${array.distinction}`);
  const first = [...new Set(names)].slice(0, ARRAY_COLOURS.length);
  return names.map((name) => ARRAY_COLOURS[first.indexOf(name)] ?? OTHER_ARRAYS);
}

/** @param {string} colour as #rrggbb */
const channels = (colour) => [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));

/** Returns the colour halfway between two.
 * @param {string} one @param {string} other */
function blend(one, other) {
  const means = channels(one).map((own, at) => Math.round((own + channels(other)[at]) / 2));
  return `#${means.map((mean) => mean.toString(16).padStart(2, "0")).join("")}`;
}

/** @param {string} colour */
function inkOn(colour) {
  const [red, green, blue] = channels(colour);
  return 0.3 * red + 0.59 * green + 0.11 * blue > 112 ? "#101318" : "#ffffff";
}
