// What timeline/description.py and packing.py send. docs/report.md defines the report's keys.

type Span = { from: number; to: number };
type Site = { file: string | null; line: number | null; function: string | null };

interface ArrayRow {
  id: number;
  name: string;
  device_name: string | null;
  distinction: string | null;
  direction: string;
  copies: number;
  inferred_copies: number;
  bytes: number;
  time_ns: number;
  time_basis: string;
  contiguous: boolean | null;
  staging: string | null;
  staging_ns: number;
  shape: number[] | null;
  dtype: string | null;
  parts: { name: string; copies: number; bytes: number; time_ns: number }[];
  host_memory: string | null;
  sites: Site[];
}

interface Finding {
  kind: string;
  array_ids: number[];
  saving_ns: number;
  saving_basis: string;
  problem: string;
  fix: string;
  is_rough: boolean;
  changed_line: string | null;
}

interface JobReport {
  run_ns: number | null;
  arrays: ArrayRow[];
  findings: Finding[];
  failures: { message: string }[];
  post_mortems: {
    pid: number | null;
    ending: string | null;
    cause: string | null;
    suspects: string[];
    unfinished_calls: string[];
  }[];
  processes: {
    pid: number | null;
    host: string | null;
    rank: number | null;
    command: string | null;
    devices: string[];
  }[];
  warnings: string[];
  remarks: string[];
}

interface Lane {
  process: number;
  kind: "thread" | "ranges" | "stream";
  group: string;
  name: string;
}

// A family holds the attributes that many events share, so that they are sent only once. `thread`
// and `stream` are indices into the job's lanes.
interface Family {
  process: number;
  category: string;
  array_id: number | null;
  // Only staging has these two: the array that it serves, and its kind.
  staged_array_id: number | null;
  staging: string | null;
  call: string | null;
  kernel: string | null;
  error: string | null;
  host_memory: string | null;
  time_basis: string | null;
  is_inferred: boolean | null;
  thread: number;
  stream: number | null;
  origin: number;
}

interface Job {
  report: JobReport;
  lanes: Lane[];
  families: Family[];
  origins: {
    place: string | null;
    source: string | null;
    stack: { text: string; is_users: boolean }[];
  }[];
  // By array: the median, the 99th percentile and the worst of time and wait together.
  spreads: Record<number, number[]>;
  is_served: boolean;
}

type ColumnName =
  | "start"
  | "span"
  | "wait"
  | "device_offset"
  | "device_span"
  | "device_time"
  | "family"
  | "count"
  | "bytes"
  | "time"
  | "excess"
  | "label"
  | "address"
  | "segments"
  | "width"
  | "height"
  | "depth"
  | "pitch"
  | "slice_pitch";
type Columns = Record<ColumnName, ArrayLike<number>>;

interface Header extends Span {
  step: number;
  length: number;
  columns: Record<ColumnName, { type: "Uint8" | "Uint16" | "Int32" | "Float64"; offset: number }>;
  labels: Record<string, string>;
  job: Job | null;
}

// All of this is in the URL.
interface State {
  view: Span;
  selection: Span | null;
  array: number | null;
  finding: number | null;
  search: string;
  // An event's start and family, and how many come before it with the same two.
  event: number[] | null;
  theme: string | null;
}

// The oldest TypeScript that checks this code does not know these two APIs.
declare class DecompressionStream extends TransformStream<Uint8Array, Uint8Array> {
  constructor(format: string);
}
interface Uint8ArrayConstructor {
  fromBase64?(text: string): Uint8Array;
}
