// The tables that are worked out from a trace. Each struct is a row of the table named above it,
// and `process` says which file it came from.
#pragma once

#include <deque>
#include <string>

#include "decode/decoder.h"
#include "storage/row_writer.h"
#include "tables/records.h"

namespace xfertrace::tables {

enum class TimeBasis : int64_t { kMeasured, kEstimated, kHostOnly };

// all_calls. `finish` and `result` are null if it never returned.
struct CallRow {
  int64_t process;
  Call call;
  OrNull finish, result, error, correlation, event;
  int64_t downloads, is_failure;
  // Whether the command is about it. The view `calls` has only those.
  int64_t is_kept;
  // When the last timing span before it began, or -1.
  int64_t timing_span;
  // Its duration, if it queues no work and was not made inside another such call.
  int64_t outermost_ns;
  // Calls of one chain are done in the order of their starts. It is the id of an in-order stream,
  // or else a negative number that no other call has.
  int64_t chain;

  static std::vector<RowField> fields();
};

enum class DependencyKind : int64_t {
  kThread,
  kStream,
  kBarrier,
  kLegacy,
  kEvent,
  kQueue,
  kDevice
};

// dependencies: see stream_order.h.
struct DependencyRow {
  int64_t process, call;
  DependencyKind kind;
  int64_t earlier_call;

  static std::vector<RowField> fields();
};

// device_work: a call's kernels, fills and markers. The times of copies are in `copies`.
struct WorkRow {
  int64_t process, call, kind, kernel, bytes;
  OrNull start, finish;

  static std::vector<RowField> fields();
};

// kernel_spans: the spans in which a device ran any kernel.
struct SpanRow {
  int64_t process, device, start, finish;

  static std::vector<RowField> fields();
};

// What the findings know of a crossing: a copy that the program asked for, between a host and a
// device. "Before" and "after" are the crossings next to it in its thread.
struct Crossing {
  // The thread's next call was a wait.
  int64_t is_awaited = 0;
  // Of kernels and graphs, in the process so far.
  int64_t launches = 0;
  // A burst is a thread's copies in one direction with no launch between them. It is known by its
  // first copy's id, and the others continue it.
  int64_t burst = 0, continues = 0;
  // Time in the program's own code: between calls, and outside the recorder's stalls.
  OrNull own_before = kNull, own_after = kNull;
  OrNull allocating_before = kNull, synchronising_before = kNull;
  OrNull host_step = kNull, device_step = kNull;
  // How long the link was idle. Null if a copy that sampling skipped hides that.
  OrNull idle_before = kNull;
  OrNull bytes_before = kNull, host_ns_before = kNull, time_before = kNull;
  // If it is a step of a loop with a fixed stride: the group of the copy before.
  OrNull stride_group = kNull;
  // The share of its transfer in which a kernel ran.
  double hidden = -0.0;
  // The share of its time that the run would gain if it took none is 1 - `unexposed`, and
  // `exposed_if_awaited` times the process's `awaited_share`. A null, which takes no room, is 0.
  double unexposed = -0.0, exposed_if_awaited = -0.0;
  // If it waited: the work that it waited for.
  OrNull blocker_kind = kNull, blocker_kernel = kNull, blocker_group = kNull;
};

// Where a crossing's thread and process stand at its call. It is not stored.
struct Pace {
  // The thread's time so far in its own code, in allocating and freeing, and in waits.
  int64_t own, allocating, synchronising;
  // The process's launches so far, and what else may write device memory, other than crossings.
  int64_t launches, other_writes;
  // It is its call's first crossing.
  int64_t begins_call;
  // The thread's call after its last crossing was a wait.
  int64_t was_last_awaited;
};

// copies: each transfer. docs/report.md defines the times.
struct CopyRow {
  int64_t process;
  Call call;
  Copy copy;
  int64_t stack, finish, group, segments, is_inferred, in_graph, is_crossing;
  OrNull host_memory, batch_item, device_bytes, device_start, device_finish, hash;
  int64_t host_ns, time_ns;
  OrNull wait_ns, device_ns;
  TimeBasis time_basis;
  // Sampling left it untimed, and its times come from timed copies like it.
  int64_t is_skipped, is_sampled;
  Crossing crossing;
  Pace pace;

  // Whether its call lasts as long as the copy, or at least its staging.
  [[nodiscard]] bool holds_thread() const {
    return call.blocking != 0 || copy.host_memory == HostMemory::PAGEABLE;
  }

  static std::vector<RowField> fields();
};

// group_totals: see groups.h.
struct GroupRow {
  struct Traits {
    int64_t direction, stack, allocation_stack, searched_call;
    OrNull searched_item;
    int64_t source_label, target_label, directive, role, item_list, file_mapping;
    OrNull device_global, host_memory;
    TimeBasis time_basis;
    int64_t stream, range, device;
  };

  int64_t process, group;
  Traits traits;
  int64_t other_address, start, first_id;
  OrNull other_memory, file_offset;
  int64_t copies, inferred_copies, descriptor_copies, bytes, segments, time_ns, host_ns;
  OrNull wait_ns, device_ns;

  static std::vector<RowField> fields();
};

// item_lists
struct ItemRow {
  int64_t process, item_list, position, item;

  static std::vector<RowField> fields();
};

// repeats: see repeats.h.
struct RepeatRow {
  int64_t process, group, device_memory;
  int64_t follows_download, is_same_source, has_hash;
  OrNull is_same_hash;
  int64_t is_overwritten, has_launched;
  // Of each, where the hash is the same.
  int64_t time_ns;
  // Sums. The last two are of time times exposure, for these and for the copies before them.
  int64_t copies, bytes;
  double exposure, exposed_ns, last_exposed_ns;

  static std::vector<RowField> fields();
};

// competition: see competition.h. It lacks the copies that met none.
struct CompetitionRow {
  int64_t process, id, time;

  static std::vector<RowField> fields();
};

// touched_memory: the blocks that any copy was asked for, even if nothing moved. Some come twice.
struct TouchRow {
  int64_t process, id;

  static std::vector<RowField> fields();
};

// tallies: one row for each process.
struct TallyRow {
  int64_t process, exit_time, lost_calls, damaged_parts, is_cut;
  // The device's copies that no call explains.
  int64_t unmatched;
  // Map, unmap and migrate commands that moved nothing.
  int64_t idle_commands;
  // From the first call's start to the last one's end, without start-up and teardown.
  OrNull work_start = kNull, work_finish = kNull;
  // Of each copy, its call's time or its own, whichever is longer.
  int64_t copying_ns;
  // In copy calls.
  int64_t waited_ns;
  // How much of the transfers that outlasted their calls the host spent waiting.
  double awaited_share;
  // The latest moment of any call, whether or not the command is about it.
  OrNull last_time = kNull;
  // The copies that the device should have timed and did not, and those that sampling estimated.
  int64_t untimed, unsampled;

  static std::vector<RowField> fields();
};

// A directory with a Parquet file for each table. The decoder's own are named `raw.TABLE`.
struct Output {
  Output(const Workspace& workspace, const std::string& directory);

  void add_raw(int64_t process, const Decoder& decoder);
  void finish();

  std::string directory;
  std::deque<ParquetFile> raw;
  RowWriter<CallRow> calls;
  RowWriter<DependencyRow> dependencies;
  RowWriter<WorkRow> work;
  RowWriter<SpanRow> kernel_spans;
  RowWriter<CopyRow> copies;
  RowWriter<GroupRow> groups;
  RowWriter<ItemRow> items;
  RowWriter<RepeatRow> repeats;
  RowWriter<CompetitionRow> competition;
  RowWriter<TouchRow> touches;
  RowWriter<TallyRow> tallies;
  // Groups are numbered through all processes.
  int64_t group_count = 0;
};

}  // namespace xfertrace::tables
