// How many bytes had moved by any time, with each copy's bytes spread evenly over its transfer.

import { firstFrom, orderOf } from "./strip.js";

export class Flow {
  /** @param {number[]} starts @param {number[]} ends each after its start @param {number[]} bytes */
  constructor(starts, ends, bytes) {
    const count = starts.length;
    const [byStart, byEnd] = [orderOf(starts), orderOf(ends)];
    this.times = new Float64Array(2 * count);
    this.moved = new Float64Array(2 * count);
    for (let begun = 0, ended = 0, rate = 0; ended < count; ) {
      const [next, last] = [byStart ? byStart[begun] : begun, byEnd ? byEnd[ended] : ended];
      const begins = begun < count && starts[next] < ends[last];
      const point = begun + ended;
      this.times[point] = begins ? starts[next] : ends[last];
      if (point) {
        const passed = this.times[point] - this.times[point - 1];
        this.moved[point] = this.moved[point - 1] + rate * passed;
      }
      const copy = begins ? next : last;
      rate += ((begins ? 1 : -1) * bytes[copy]) / (ends[copy] - starts[copy]);
      if (begins) begun++;
      // No copy is in flight. Clear the rounding error, which would add up over a long pause.
      else if (++ended === begun) rate = 0;
    }
  }

  /** @param {number} time */
  movedBy(time) {
    const { times, moved } = this;
    const after = firstFrom(times, time);
    if (after === 0 || after === times.length) return after && moved[after - 1];
    const share = (time - times[after - 1]) / (times[after] - times[after - 1]);
    return moved[after - 1] + share * (moved[after] - moved[after - 1]);
  }

  /** The mean GB/s in each of `parts` equal parts.
   * @param {Span} span @param {number} parts */
  rates({ from, to }, parts) {
    const length = (to - from) / parts;
    const rates = [];
    for (let part = 1, before = this.movedBy(from); part <= parts; part++) {
      const moved = this.movedBy(from + part * length);
      rates.push((moved - before) / length);
      before = moved;
    }
    return rates;
  }
}
