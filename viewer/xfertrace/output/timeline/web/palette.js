// Colours. Those of arrays are Okabe and Ito's, which people with colour blindness can tell apart.

const ARRAY_COLOURS = ["#e69f00", "#56b4e9", "#009e73", "#cc79a7", "#f0e442", "#0072b2", "#d55e00"];
const OTHER_ARRAYS = "#b5a489";
export const DIMMED = 0.3;
// The side of the tile that stripes are made of. style.css has the same stripes.
const TILE = 8;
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
  "pale",
  "idle",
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
      recorder: theme.pale,
      range: theme.range,
      failure: theme.danger,
      unfinished: theme.danger,
    };
    const ofArrays = arrayColours(job);
    this.ofFamily = job.families.map(({ array_id, related_array_id, category, cause }) => {
      const own = ofArrays[(array_id ?? related_array_id ?? 0) - 1];
      if (own) return (cause ?? category) === "staging" ? blend(own, theme.pale) : own;
      return cause === "program" ? theme.idle : (byCategory[category] ?? theme.call);
    });
    this.inkOfFamily = this.ofFamily.map(inkOn);
    /** @type {Map<string, CanvasPattern>} */
    this.patterns = new Map();
  }

  /** Stripes mark waiting, wherever it is drawn.
   * @param {string} colour */
  striped(colour) {
    let pattern = this.patterns.get(colour);
    if (!pattern) this.patterns.set(colour, (pattern = stripes(colour, this.theme.page)));
    return pattern;
  }
}

/** @param {string} colour @param {string} ground */
function stripes(colour, ground) {
  const side = Math.round(TILE * devicePixelRatio);
  const tile = Object.assign(document.createElement("canvas"), { width: side, height: side });
  const context = /** @type {CanvasRenderingContext2D} */ (tile.getContext("2d"));
  const pale = blend(blend(colour, ground), ground);
  for (let y = 0; y < side; y++) {
    for (let x = 0; x < side; x++) {
      context.fillStyle = (x + y) % side < side / 2 ? colour : pale;
      context.fillRect(x, y, 1, 1);
    }
  }
  const pattern = /** @type {CanvasPattern} */ (context.createPattern(tile, "repeat"));
  pattern.setTransform(new DOMMatrix().scale(1 / devicePixelRatio));
  return pattern;
}

/** Returns a colour for each array. An array's uploads and downloads share one. Copies within or
 * between devices get what the others leave.
 * @param {Job} job */
export function arrayColours(job) {
  const { arrays } = job.report;
  const names = arrays.map((array) => `${array.name}/${array.distinction}`);
  const transfers = names.filter((_, index) => /HtoD|DtoH/.test(arrays[index].direction));
  const first = [...new Set([...transfers, ...names])].slice(0, ARRAY_COLOURS.length);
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
