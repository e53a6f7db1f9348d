// What timeline/description.py and packing.py send. docs/report.md defines the report's keys.

type Span = { from: number; to: number };
type ProcessSpan = Span & { process: number };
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
  summary: string;
  steps: { count: number; warmup_count: number; worst_array_id: number | null } | null;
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
  kind: "thread" | "ranges" | "stream" | "idle";
  group: string;
  name: string;
}

// A family holds the attributes that many events share, so that they are sent only once. `thread`
// and `stream` are indices into the job's lanes. Idle time has its device's lane for a thread.
interface Family {
  process: number;
  category: string;
  array_id: number | null;
  // The array that staging serves, or that the device idles for.
  related_array_id: number | null;
  staging: string | null;
  // Of idle time, as analysis/idle.sql has it.
  cause: string | null;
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

// Steps are numbered from 1.
interface Loop {
  process: number;
  typical: number;
  // The start and the end of each step from `first` on, each as its distance from the one before.
  first: number;
  edges: number[];
  steady_from: number;
  // The typical step with its neighbours.
  opening: Span;
}

// Times are from the start of the comparison.
interface Box {
  kind: "copy" | "staging" | "wait" | "kernel" | "call";
  array_id: number | null;
  name: string | null;
  start: number;
  finish: number;
  count: number;
  time: number;
}

interface Version {
  length: number;
  // A row with a `lead` happens that much earlier than the others.
  rows: { name: string; lead: number; boxes: Box[] }[];
}

// A span of the run, replayed as it is and with a finding's fix.
interface Comparison extends ProcessSpan {
  steps: number[];
  is_cut: boolean;
  lacks_launches: boolean;
  // Of the finding, in this process.
  saving_ns: number;
  cost_ns: number;
  before: Version;
  after: Version;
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
  steps: Loop | null;
  // For each finding.
  comparisons: (Comparison | null)[];
  // From each process's first copy or launch to the end of its last.
  work: ProcessSpan[];
  // What lies outside the processes' windows, in order.
  unrecorded: ProcessSpan[];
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
