// The events of a span of time, as timeline/packing.py sends them. One event can stand for many.

import { Flow } from "./flow.js";
import { Strip, firstFrom } from "./strip.js";

const ARRAY_TYPES = {
  Uint8: Uint8Array,
  Uint16: Uint16Array,
  Int32: Int32Array,
  Float64: Float64Array,
};
const HEADER_START = 8;
const MOST_LAYERS = { thread: 3, stream: 3, idle: 1, ranges: 8 };

/** @param {(typeof ARRAY_TYPES)[keyof typeof ARRAY_TYPES]} Type
 * @param {Uint8Array} planes the first byte of each value, then the second, and so on
 * @param {number} length */
function fromPlanes(Type, planes, length) {
  const width = Type.BYTES_PER_ELEMENT;
  if (width === 1) return planes.slice(0, length);
  // Two bytes at a time takes half as long.
  const [pairs, each] = [new Uint16Array((length * width) / 2), width / 2];
  for (let pair = 0; pair < each; pair++) {
    for (let from = 2 * pair * length, to = pair; to < pairs.length; from++, to += each) {
      pairs[to] = planes[from] | (planes[from + length] << 8);
    }
  }
  return new Type(pairs.buffer);
}

export class Events {
  /** @param {ArrayBuffer} data @param {Job | null} job null if the data has it */
  constructor(data, job) {
    const headerSize = new DataView(data).getUint32(0, true);
    const text = new TextDecoder().decode(new Uint8Array(data, HEADER_START, headerSize));
    /** @type {Header} */
    const header = JSON.parse(text);
    this.job = /** @type {Job} */ (job ?? header.job);
    this.header = header;
    const columns = Object.entries(header.columns).map(([name, { type, offset }]) => {
      const planes = new Uint8Array(data, HEADER_START + headerSize + offset);
      return [name, fromPlanes(ARRAY_TYPES[type], planes, header.length)];
    });
    /** @type {Columns} */
    this.columns = Object.fromEntries(columns);
    const starts = new Float64Array(this.columns.start);
    for (let row = 1; row < starts.length; row++) starts[row] += starts[row - 1];
    this.columns.start = starts;
    const { device_time: differences, device_span: deviceSpans } = this.columns;
    const deviceTimes = new Float64Array(differences);
    for (let row = 0; row < starts.length; row++) deviceTimes[row] += deviceSpans[row];
    this.columns.device_time = deviceTimes;
    /** For each lane, its strips from the outermost in. */
    this.lanes = this.sortIntoLanes();
    this.flows = { HtoD: this.flowOf("HtoD"), DtoH: this.flowOf("DtoH") };
  }

  /** @param {Blob} packed @param {Job | null} job */
  static async unpack(packed, job) {
    const stream = /** @type {ReadableStream} */ (/** @type {unknown} */ (packed.stream()));
    const plain = new Response(stream.pipeThrough(new DecompressionStream("gzip")));
    return new Events(await plain.arrayBuffer(), job);
  }

  /** @param {number} row */
  family(row) {
    return this.job.families[this.columns.family[row]];
  }

  /** @param {number} row @returns {Span} */
  onThread(row) {
    const from = this.columns.start[row];
    return { from, to: from + this.columns.span[row] };
  }

  /** @param {number} row @returns {Span | null} */
  onStream(row) {
    const from = this.columns.start[row] + this.columns.device_offset[row];
    const isTimed = this.family(row).stream !== null;
    return isTimed ? { from, to: from + this.columns.device_span[row] } : null;
  }

  /** @param {number} row */
  name(row) {
    const family = this.family(row);
    const label = this.header.labels[`${family.process}/${this.columns.label[row]}`];
    return label ?? nameOf(this.job, family);
  }

  /** Returns a key for `State.event`. Unlike a row number, it stays valid in another time window.
   * @param {number} row */
  key(row) {
    const { start, family } = this.columns;
    let duplicates = 0;
    for (let other = firstFrom(start, start[row]); other < row; other++) {
      if (family[other] === family[row]) duplicates++;
    }
    return [start[row], family[row], duplicates];
  }

  /** @param {number[]} key @returns {number | null} */
  find([time, wanted, duplicates]) {
    const { start, family } = this.columns;
    for (let row = firstFrom(start, time); start[row] === time; row++) {
      if (family[row] === wanted && duplicates-- === 0) return row;
    }
    return null;
  }

  sortIntoLanes() {
    /** @type {number[][]} */
    const rowsOf = this.job.lanes.map(() => []);
    for (let row = 0; row < this.header.length; row++) {
      const { thread, stream } = this.family(row);
      rowsOf[thread].push(row);
      if (stream !== null) rowsOf[stream].push(row);
    }
    const { start, span, device_offset: offset, device_span: deviceSpan } = this.columns;
    return this.job.lanes.map(({ kind }, lane) => {
      const rows = new Uint32Array(rowsOf[lane]);
      const [starts, ends] = [new Float64Array(rows.length), new Float64Array(rows.length)];
      for (let index = 0; index < rows.length; index++) {
        const row = rows[index];
        starts[index] = start[row] + (kind === "stream" ? offset[row] : 0);
        ends[index] = starts[index] + (kind === "stream" ? deviceSpan[row] : span[row]);
      }
      return new Strip(rows, starts, ends).layers(MOST_LAYERS[kind]);
    });
  }

  /** @param {string} direction */
  flowOf(direction) {
    const { start, span, time, bytes, device_offset: offset, device_span: onDevice } = this.columns;
    const counts = this.job.families.map((own) => arrayOf(this.job, own)?.direction === direction);
    /** @type {number[][]} */
    const [starts, ends, sizes] = [[], [], []];
    for (let row = 0; row < this.header.length; row++) {
      if (!counts[this.columns.family[row]]) continue;
      const from = start[row] + offset[row];
      const isTimed = this.family(row).stream !== null;
      starts.push(from);
      ends.push(from + Math.max(isTimed ? onDevice[row] : Math.max(span[row], time[row]), 1));
      sizes.push(bytes[row]);
    }
    return new Flow(starts, ends, sizes);
  }

  /** All failures, and the middle 90% of copy time.
   * @returns {Span | null} */
  busySpan() {
    const {
      start,
      span,
      device_offset: offset,
      device_span: onDevice,
      time,
      family,
    } = this.columns;
    const isCopy = this.job.families.map((own) => own.array_id !== null);
    const hasFailed = this.job.families.map(isFailure);
    const all = this.job.report.arrays.reduce((sum, array) => sum + array.time_ns, 0);
    let [from, to, before] = [Infinity, -Infinity, 0];
    for (let row = 0; row < start.length; row++) {
      const own = isCopy[family[row]] ? time[row] : 0;
      if (hasFailed[family[row]] || (own && before + own > 0.05 * all && before < 0.95 * all)) {
        from = Math.min(from, start[row]);
        to = Math.max(to, start[row] + Math.max(span[row], offset[row] + onDevice[row]));
      }
      before += own;
    }
    return from < to ? { from, to } : null;
  }

  /** The arrays with only those copies whose call starts in the span.
   * @param {Span} span */
  arraysWithin({ from, to }) {
    const arrays = this.job.report.arrays.map((own) => ({
      ...own,
      copies: 0,
      bytes: 0,
      time_ns: 0,
      inferred_copies: 0,
      contiguous: /** @type {boolean | null} */ (true),
      // Events are not told apart by these.
      staging_ns: 0,
      parts: [],
      time_basis: "measured",
    }));
    const { start, count, bytes, time, segments } = this.columns;
    for (let row = firstFrom(start, from); start[row] < to; row++) {
      const {
        array_id: id,
        host_memory: memory,
        time_basis: basis,
        is_inferred,
      } = this.family(row);
      if (id === null) continue;
      const array = arrays[id - 1];
      array.host_memory = !array.copies || array.host_memory === memory ? memory : "mixed";
      if (basis && basis !== "measured" && array.time_basis !== "estimated")
        array.time_basis = basis;
      if (segments[row] > count[row]) array.contiguous = false;
      if (segments[row] < count[row]) array.contiguous &&= null;
      array.inferred_copies += is_inferred ? count[row] : 0;
      array.copies += count[row];
      array.bytes += bytes[row];
      array.time_ns += time[row];
    }
    return arrays.filter((array) => array.copies).sort((a, b) => b.time_ns - a.time_ns);
  }
}

/** @param {Job} job @param {Family} family */
export const arrayOf = (job, family) =>
  family.array_id === null ? null : job.report.arrays[family.array_id - 1];

/** @param {string} cause @param {string} related an array's name @param {string} call */
function nameOfIdle(cause, related, call) {
  /** @type {Record<string, string>} */
  const causes = {
    copy: `idle for the copy of ${related}`,
    staging: `idle for the staging of ${related}`,
    stall: `idle for the stall of ${related}`,
    call: `idle for ${call}`,
    recorder: "idle for xfertrace's own pause",
    program: "idle for the program's own work",
    unknown: "idle, cause unknown",
    untimed: "kernels were not timed here",
    skipped: "not worked out for so long a run: use --from and --to",
  };
  return causes[cause];
}

/** @param {Job} job @param {Family} family */
export function nameOf(job, family) {
  const call = family.call ?? "(unknown call)";
  const related = job.report.arrays[(family.related_array_id ?? 0) - 1]?.name ?? "several arrays";
  if (family.cause) return nameOfIdle(family.cause, related, call);
  /** @type {Record<string, string | null | undefined>} */
  const names = {
    copy: arrayOf(job, family)?.name,
    staging: `staging ${related}`,
    kernel: family.kernel ?? "(unnamed kernel)",
    failure: `${call}: ${family.error ?? "failed"}`,
    unfinished: `${call} never returned`,
    range: "NVTX ranges",
    recorder: "xfertrace's own pause",
  };
  return names[family.category] ?? call;
}

/** @param {Family} family */
export const isFailure = ({ category }) => category === "failure" || category === "unfinished";
