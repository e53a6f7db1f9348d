// A strip is one row of boxes, sorted by start. It is indexed so that the cost of drawing depends
// on the number of pixels rather than on the number of boxes.

const BLOCK = 64;

/** The first index whose value is `wanted` or more.
 * @param {ArrayLike<number>} sorted @param {number} wanted */
export function firstFrom(sorted, wanted, low = 0) {
  let high = sorted.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] < wanted) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** @param {ArrayLike<number>} values @returns {Uint32Array | null} null if they are in order */
export function orderOf(values) {
  let index = 1;
  while (index < values.length && values[index - 1] <= values[index]) index++;
  if (index >= values.length) return null;
  const order = new Uint32Array(values.length).map((_, own) => own);
  return order.sort((a, b) => values[a] - values[b] || a - b);
}

export class Strip {
  /** @param {Uint32Array} rows of the events
   * @param {Float64Array} starts @param {Float64Array} ends */
  constructor(rows, starts, ends) {
    this.rows = rows;
    this.starts = starts;
    this.ends = ends;
    /** For each box, the latest end among it and the boxes before it. */
    this.reach = new Float64Array(rows.length);
    this.longestInBlock = new Uint32Array(Math.ceil(rows.length / BLOCK));
    for (let index = 0, latest = -Infinity; index < rows.length; index++) {
      this.reach[index] = latest = Math.max(latest, ends[index]);
      const block = Math.floor(index / BLOCK);
      if (index % BLOCK === 0 || this.isLonger(index, this.longestInBlock[block])) {
        this.longestInBlock[block] = index;
      }
    }
  }

  /** @param {number} a @param {number} b */
  isLonger(a, b) {
    return this.ends[a] - this.starts[a] > this.ends[b] - this.starts[b];
  }

  /** @param {ArrayLike<number>} indices */
  pick(indices) {
    const rows = new Uint32Array(indices.length);
    const [starts, ends] = [new Float64Array(rows.length), new Float64Array(rows.length)];
    for (let index = 0; index < rows.length; index++) {
      rows[index] = this.rows[indices[index]];
      starts[index] = this.starts[indices[index]];
      ends[index] = this.ends[indices[index]];
    }
    return new Strip(rows, starts, ends);
  }

  /** @param {(row: number) => unknown} isKept */
  filter(isKept) {
    const kept = [];
    for (let index = 0; index < this.rows.length; index++) {
      if (isKept(this.rows[index])) kept.push(index);
    }
    return this.pick(kept);
  }

  /** Splits the boxes into at most `most` strips. Only in the last can one box hide another.
   * @param {number} most */
  layers(most) {
    const order = orderOf(this.starts);
    const sorted = order ? this.pick(order) : this;
    /** @type {number[][]} */
    const layers = [];
    /** @type {number[]} */
    const busyUntil = [];
    for (let index = 0; index < sorted.rows.length; index++) {
      let depth = 0;
      // A kernel may start a little before the last one ends, which needs no strip of its own.
      const middle = (sorted.starts[index] + sorted.ends[index]) / 2;
      while (depth < most - 1 && busyUntil[depth] > middle) depth++;
      busyUntil[depth] = sorted.ends[index];
      (layers[depth] ??= []).push(index);
    }
    return layers.length === 1 ? [sorted] : layers.map((indices) => sorted.pick(indices));
  }

  /** @param {number} first @param {number} end */
  longest(first, end) {
    let best = first;
    for (let index = first; index < end; ) {
      const isWholeBlock = index % BLOCK === 0 && index + BLOCK <= end;
      const candidate = isWholeBlock ? this.longestInBlock[index / BLOCK] : index;
      if (this.isLonger(candidate, best)) best = candidate;
      index += isWholeBlock ? BLOCK : 1;
    }
    return best;
  }

  /** Visits the box that reaches into the span, then the longest that starts in each pixel.
   * @param {Span} span @param {number} pixel its length in time @param {(index: number) => void} visit */
  visible({ from, to }, pixel, visit) {
    let index = firstFrom(this.starts, from);
    if (index > 0 && this.reach[index - 1] > from) {
      visit(firstFrom(this.reach, this.reach[index - 1]));
    }
    while (index < this.starts.length && this.starts[index] < to) {
      const pixelEnd = from + (Math.floor((this.starts[index] - from) / pixel) + 1) * pixel;
      const end = firstFrom(this.starts, pixelEnd, index + 1);
      visit(this.longest(index, end));
      index = end;
    }
  }
}
