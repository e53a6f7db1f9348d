// The tables that are worked out from a trace. Each struct is a row of one, declared as columns.h
// explains. Every `process` column is the number of the file that the row came from.
//
// A "transfer" is a copy between a host and a device, of at least one byte, that the program asked
// for. Findings are about those. A "launch" is a call that starts a kernel or a graph.
#pragma once

#include "tables/records.h"

namespace xfertrace::tables {

// Every call, also those that the command's filter leaves out.
struct CallRow {
  TABLE(CallRow, "all_calls");
  COLUMN(Integer, process);
  COLUMNS_OF(Call, call);
  // These three are null if the call never returned. `error` is the name of a failed call's result.
  COLUMN(Nullable<Time>, finish);
  COLUMN(Nullable<Integer>, result);
  COLUMN(Nullable<StringId>, error);
  // What the device's records of the call's work are known by.
  COLUMN(Nullable<Integer>, correlation);
  // The handle of the event that the call made, recorded or completed.
  COLUMN(Nullable<Address>, event);
  // Any of its copies is from the device to the host.
  COLUMN(Flag, downloads);
  // It failed in a way that is worth reporting.
  COLUMN(Flag, is_failure);
  // It passes the command's filter. The view `calls` has only those that do.
  COLUMN(Flag, is_kept);
  // When the last `TimingSpan` before the call began, or -1 if there is none. Such a record of
  // proto/trace.proto says how device times are taken from then on.
  COLUMN(Time, timing_span);
  // It is a wait that counts as part of the copy before it. See awaited_copies.h.
  COLUMN(Flag, is_joined);
  // Its duration, if it is kept, queues no work, and is neither joined nor nested in another such
  // call. Else 0.
  COLUMN(Nanoseconds, outermost_ns);
  // Calls of one chain are done in the order of their starts. It is the id of an in-order stream,
  // or else a negative number that no other call has.
  COLUMN(Integer, chain);
};

// `kThread` orders the calls on the host, and the others order their work on the device.
enum class DependencyKind : int64_t {
  kThread,
  kStream,
  kBarrier,
  kLegacy,
  kEvent,
  kQueue,
  kDevice
};
inline Names names_of(DependencyKind /*any*/) {
  return {"thread", "stream", "barrier", "legacy", "event", "queue", "device"};
}

// A call, with all of its device work, comes after an earlier call. stream_order.h has the rules.
struct DependencyRow {
  TABLE(DependencyRow, "dependencies");
  COLUMN(Integer, process);
  COLUMN(Id, call);
  COLUMN(Named<DependencyKind>, kind);
  COLUMN(Id, earlier_call);
};

// A kernel, fill or marker that a call ran on the device. Copies have their times in `copies`.
struct WorkRow {
  TABLE(WorkRow, "device_work");
  COLUMN(Integer, process);
  COLUMN(Id, call);
  COLUMN(Named<WorkKind>, kind);
  // The kernel's name, if the call does not have it.
  COLUMN(StringId, kernel);
  COLUMN(Bytes, bytes);
  // Both are null if the work was not timed.
  COLUMN(Nullable<Time>, start);
  COLUMN(Nullable<Time>, finish);
};

// A stretch of time in which a device ran at least one kernel. A device's spans do not overlap.
struct SpanRow {
  TABLE(SpanRow, "kernel_spans");
  COLUMN(Integer, process);
  COLUMN(Id, device);
  COLUMN(Time, start);
  COLUMN(Time, finish);
};

// What the findings know of a transfer. The "previous" and the "next" transfer are those of the
// same thread, and a column about one that does not exist is null.
struct Transfer {
  PART(Transfer);
  // The process's launches before this transfer.
  COLUMN(Count, launches) = 0;
  // A burst is a thread's transfers in one direction with no launch between them. This is the id of
  // its first copy.
  COLUMN(Id, burst) = 0;
  // It is not the first of its burst.
  COLUMN(Flag, continues) = 0;
  // The thread's time in the program's own code, outside calls and the recorder's stalls: since the
  // previous transfer, and until the next.
  COLUMN(Nullable<Nanoseconds>, app_time_before_ns) = kNull;
  COLUMN(Nullable<Nanoseconds>, app_time_after_ns) = kNull;
  // Its address less the previous transfer's, on each side. `device_step` is null if the two are in
  // different blocks of device memory.
  COLUMN(Nullable<Bytes>, host_step) = kNull;
  COLUMN(Nullable<Bytes>, device_step) = kNull;
  // How long the link was idle since the previous transfer. It is null if that is unknown because
  // sampling left one of the two untimed.
  COLUMN(Nullable<Nanoseconds>, idle_before) = kNull;
  // The previous transfer's `bytes` and `time_ns`.
  COLUMN(Nullable<Bytes>, bytes_before) = kNull;
  COLUMN(Nullable<Nanoseconds>, time_before) = kNull;
  // It is small, and could be merged with the small transfer before it.
  COLUMN(Flag, can_join) = 0;
  // It also begins where that one ended, on both sides, and both are pieces of one array.
  COLUMN(Flag, is_adjacent) = 0;
  // It lies a step beyond the previous transfer, as in a loop over rows.
  int64_t may_stride = 0;
  // The previous transfer's group, if this is a step of a loop with a fixed stride.
  COLUMN(Nullable<Integer>, stride_group) = kNull;
  // The share of its device time that overlapped a kernel. A null stands for 0, as it takes less
  // room. A null of a floating-point column is written as -0.0.
  COLUMN(Nullable<Share>, kernel_overlap) = -0.0;
  // How long it was ready while the link carried other copies, and the group of the last of those.
  COLUMN(Nullable<Nanoseconds>, queued_ns) = kNull;
  COLUMN(Nullable<Integer>, queued_behind) = kNull;
  // The work that it waited for: its kind, and the kernel's name or the copy's group.
  COLUMN(Nullable<Named<WorkKind>>, blocker_kind) = kNull;
  COLUMN(Nullable<StringId>, blocker_kernel) = kNull;
  COLUMN(Nullable<Integer>, blocker_group) = kNull;
};

// The running totals of a transfer's thread and process when its call began. They are not stored.
// The differences between two transfers' totals say what happened between them.
struct ThreadClock {
  // The thread's nanoseconds in the program's own code.
  int64_t app_time;
  // The process's launches, and its other calls that may write device memory, except transfers.
  int64_t launches, other_writes;
  // This is the first transfer of its call.
  int64_t begins_call;
  // The start of its window. Totals say nothing of what happened between two windows.
  int64_t window;
};

// Host work that only served a copy, and the program's own array that it began or ended with.
struct Staged {
  PART(Staged);
  // Null if there was none.
  COLUMN(Nullable<Named<StagingKind>>, staging) = kNull;
  COLUMN(Nullable<Nanoseconds>, staging_ns) = kNull;
  // The kind of memory of that array. The copy's `host_memory` is that of the buffer in between.
  COLUMN(Nullable<Named<HostMemory>>, array_memory) = kNull;
  // From its first copied byte to the end of its last, if it was packed or converted.
  COLUMN(Nullable<Bytes>, array_extent) = kNull;
  // Where that array is, and its label.
  COLUMN_AS("array_address", Nullable<Address>, address) = kNull;
  int64_t memory = 0, label = 0;
  // Of the `memcpy` that names that array, if there is one.
  int64_t stack = 0, search = 0;
};

enum class TimeBasis : int64_t { kMeasured, kEstimated, kHostOnly };
inline Names names_of(TimeBasis /*any*/) { return {"measured", "estimated", "host_only"}; }

// Each copy that moved data and passes the command's filter. docs/report.md defines the times.
struct CopyRow {
  TABLE(CopyRow, "copies");
  COLUMN(Integer, process);
  COLUMN_AS("call", Id, call_id);
  COLUMNS_OF(Call, call, "id", "kind", "stack", "kernel", "bytes", "address", "flags",
             "failed_later");
  COLUMNS_OF(Copy, copy);
  // The call's stack, or for a node of a graph the stack that added the node.
  COLUMN(Id, stack);
  // When the call returned.
  COLUMN(Time, finish);
  // Its row of `group_totals`.
  COLUMN(Integer, group);
  // The number that `HostBuffers` gave to the program's array, or 0 if no side is on the host.
  COLUMN(Id, host_buffer);
  // The contiguous pieces on its more fragmented side, or of the array that it was staged from.
  COLUMN(Nullable<Count>, segments);
  // The program mapped, unmapped or migrated memory, and did not ask for the copy as such.
  COLUMN(Flag, is_inferred);
  COLUMN(Flag, in_graph);
  // It is a transfer, as defined at the head of this file.
  COLUMN(Flag, is_transfer);
  COLUMN(Nullable<Named<HostMemory>>, host_memory);
  // Its position in a call that makes a batch of copies.
  COLUMN(Nullable<Integer>, batch_item);
  // What the device reported. Copies that share a record have the same start and finish.
  COLUMN(Nullable<Bytes>, device_bytes);
  COLUMN(Nullable<Time>, device_start);
  COLUMN(Nullable<Time>, device_finish);
  // Of the host's data, under --hash.
  COLUMN(Nullable<Integer>, hash);
  // Its share of the call's duration.
  COLUMN(Nanoseconds, host_ns);
  // What the driver's copy cost: the union of its host time less its wait, and its device time. The
  // time that users see also has `staging_ns`.
  COLUMN(Nanoseconds, time_ns);
  // The part of `host_ns` in which it waited for earlier work.
  COLUMN(Nullable<Nanoseconds>, wait_ns);
  // Its share of the time that the device reported.
  COLUMN(Nullable<Nanoseconds>, device_ns);
  COLUMN(Named<TimeBasis>, time_basis);
  // Sampling left it untimed.
  int64_t is_skipped;
  // Sampling skipped it, and its times are estimated from timed copies like it.
  COLUMN(Flag, is_sampled);
  COLUMNS_OF(Staged, staged);
  // The fields of its `InspectedCall`s, or 0.
  int64_t inspection, receiver;
  COLUMNS_OF(Transfer, transfer);
  ThreadClock clock;

  // Where the program's own array is, on the side that is not the device's.
  [[nodiscard]] int64_t array_address() const {
    return staged.address != kNull ? staged.address : copy.other_address();
  }
};

// The sums of a group of copies. groups.h says what a group is for.
struct GroupRow {
  // What all copies of a group have in common.
  struct Key {
    PART(Key);
    COLUMN(Named<Direction>, direction);
    COLUMN(Id, stack);
    // The stack that allocated the device memory.
    COLUMN(Id, allocation_stack);
    // The numbers of buffers.h. Each is 0 where the buffers are not told apart.
    COLUMN(Id, device_slot);
    COLUMN(Id, host_buffer);
    // The first call at which the recorder searched for these buffers' pointers, and the position
    // in that call's batch.
    COLUMN(Id, searched_call);
    COLUMN(Nullable<Integer>, searched_item);
    COLUMN(StringId, source_label);
    COLUMN(StringId, target_label);
    COLUMN(Id, directive);
    COLUMN(Named<Role>, role);
    // Which list of `item_lists` has the directive's items.
    COLUMN(Id, item_list);
    // The first mapping of the file that the host memory is mapped from.
    COLUMN(Id, file_mapping);
    // The name of the device variable that the device address lies in.
    COLUMN(Nullable<StringId>, device_global);
    COLUMN(Nullable<Named<HostMemory>>, host_memory);
    // The members of `Staged`.
    COLUMN(Nullable<Named<StagingKind>>, staging);
    COLUMN(Nullable<Named<HostMemory>>, array_memory);
    COLUMN(StringId, staging_label);
    COLUMN(Id, staging_stack);
    COLUMN(Id, staging_search);
    // Each is the `number` of a row of `raw.inspections`. The second is of an upload's target.
    COLUMN(Id, inspection);
    COLUMN(Id, receiver);
    COLUMN(Named<TimeBasis>, time_basis);
    COLUMN(Id, stream);
    // The name of the NVTX range.
    COLUMN(StringId, range);
    COLUMN(Id, device);
  };

  TABLE(GroupRow, "group_totals");
  COLUMN(Integer, process);
  // The high 32 bits are the process, and the low ones number its groups. It is thus unique in a
  // job, whichever files are read together.
  COLUMN(Integer, group);
  COLUMNS_OF(Key, key);
  // The lowest address on the host, or for a copy between devices the lowest source.
  COLUMN(Address, other_address);
  // The end of the highest range on that side, and the lowest offset in the device's block.
  COLUMN(Address, other_end);
  COLUMN(Bytes, device_offset);
  // Of the first copy.
  COLUMN(Time, start);
  COLUMN(Id, first_id);
  // When the last copy started.
  COLUMN(Time, last_start);
  // The lowest id of the source's memory, for copies within a device.
  COLUMN(Nullable<Id>, other_memory);
  // The lowest offset in the mapped file.
  COLUMN(Nullable<Bytes>, file_offset);
  COLUMN(Count, copies);
  COLUMN(Count, inferred_copies);
  // The copies by which an OpenACC runtime describes an array to the device.
  COLUMN(Count, descriptor_copies);
  COLUMN(Nanoseconds, staging_ns);
  // With the staging.
  COLUMN(Nanoseconds, time_ns);
  // The rest are sums of the columns of `copies`. One is null if any copy's value is.
  COLUMN(Bytes, bytes);
  COLUMN(Nullable<Count>, segments);
  COLUMN(Nanoseconds, host_ns);
  COLUMN(Nullable<Nanoseconds>, wait_ns);
  COLUMN(Nullable<Nanoseconds>, device_ns);
};

// An entry of one of the distinct lists that `Copy.items` has in proto/trace.proto.
struct ItemRow {
  TABLE(ItemRow, "item_lists");
  COLUMN(Integer, process);
  COLUMN(Id, item_list);
  COLUMN(Integer, position);
  COLUMN(Integer, item);
};

// The uploads to one range of device memory that compare in the same way with the previous transfer
// of exactly that range. See repeats.h.
struct RepeatRow {
  TABLE(RepeatRow, "repeats");
  COLUMN(Integer, process);
  COLUMN(Integer, group);
  COLUMN(Id, device_memory);
  // The previous transfer was a download.
  COLUMN(Flag, follows_download);
  // It had the same host address.
  COLUMN(Flag, is_same_source);
  // The uploads have hashes. `is_same_hash` is null unless the previous transfer has one too.
  COLUMN(Flag, has_hash);
  COLUMN(Nullable<Flag>, is_same_hash);
  // A fill or another copy may have written the range in between.
  COLUMN(Flag, is_overwritten);
  // There was a launch in between.
  COLUMN(Flag, has_launched);
  COLUMN(Count, copies);
  COLUMN(Bytes, bytes);
};

// A long copy that shared its link with others.
struct ContentionRow {
  TABLE(ContentionRow, "link_contention");
  COLUMN(Integer, process);
  // The copy's.
  COLUMN(Id, id);
  // The other copies' time on the link while it went on.
  COLUMN(Nanoseconds, time);
};

// A block of memory that any copy was asked for, even if nothing moved. It can have several rows.
struct TouchRow {
  TABLE(TouchRow, "touched_memory");
  COLUMN(Integer, process);
  COLUMN(Id, id);
};

// A span in which calls were recorded. A process's windows are in order and do not overlap. One
// that recorded throughout has none, and nor has one whose window never opened: see `has_windows`.
struct WindowRow {
  TABLE(WindowRow, "windows");
  COLUMN(Integer, process);
  COLUMN(Time, start);
  // If it was never closed, this is the process's exit, or else the latest moment of any call.
  COLUMN(Time, finish);
};

// The kept calls that queue work or wait for it, by what tells them apart in `all_calls`. A site
// with fewer than three calls has no row. call_sites.h says what a turn is.
struct SiteRow {
  TABLE(SiteRow, "call_sites");
  COLUMN(Integer, process);
  COLUMN(Id, stack);
  COLUMN(Named<CallKind>, kind);
  COLUMN(StringId, kernel);
  COLUMN(Flag, downloads);
  COLUMN(Count, calls);
  // The starts of its first call and of its last.
  COLUMN(Time, first);
  COLUMN(Time, last);
  // The sum of its turns that are not much longer than their median, which is the time spent in its
  // loop. It leaves out long times in which neither the host made a call nor the device worked.
  // The first turn counts as a mean one.
  COLUMN(Nanoseconds, looping_ns);
  // The turns in which any thread launched something, uploaded, downloaded, or waited.
  COLUMN(Count, launching_turns);
  COLUMN(Count, uploading_turns);
  COLUMN(Count, downloading_turns);
  COLUMN(Count, waiting_turns);
  // The turns with an upload to device memory that had not been uploaded to lately.
  COLUMN(Count, loading_turns);
  // The turns that ended with a copy from and to the same addresses as the one that began them.
  COLUMN(Count, repeating_turns);
  // The turns that ended before the device had begun the work of their first call.
  COLUMN(Count, early_turns);
  // The turns that another thread ended while the thread that began them was still at work.
  COLUMN(Count, concurrent_turns);
  // The calls whose work the device timed.
  COLUMN(Count, timed_calls);
};

// A span of the time that counts, as counted_time.h defines it. A process's spans do not overlap.
// Where nothing limits one, it reaches beyond the process's own life.
struct CountedRow {
  TABLE(CountedRow, "counted_spans");
  COLUMN(Integer, process);
  COLUMN(Time, start);
  COLUMN(Time, finish);
  // The length of all the process's earlier spans.
  COLUMN(Nanoseconds, before);
};

// What replay needs to run a process's steps. See replay/step.h.
struct Steps {
  PART(Steps);
  // Where they are in their file.
  COLUMN(Bytes, steps_from);
  COLUMN(Bytes, steps_until);
  COLUMN(Count, slots);
  COLUMN(Count, engines);
  // The slot of the thread whose sleep would pace the run, or -1: the one that the process began
  // with if that launched anything, and else the one that queued most work.
  COLUMN(Integer, pacing_thread);
};

// One row for each process.
struct ProcessRow {
  TABLE(ProcessRow, "process_stats");
  COLUMN(Integer, process);
  // 0 if it did not end through `exit`.
  COLUMN(Time, exit_time);
  // Calls that the recorder could not write.
  COLUMN(Count, lost_calls);
  COLUMN(Count, damaged_parts);
  // The file is shorter than its header says.
  COLUMN(Flag, is_cut);
  // It recorded only during its rows of `windows`, if it has any.
  COLUMN(Flag, has_windows);
  // None of those was still open at the file's end.
  COLUMN(Flag, is_between_windows);
  // Copies that the device reported and that no call explains.
  COLUMN(Count, unmatched);
  // Map, unmap and migrate commands that moved nothing.
  COLUMN(Count, idle_commands);
  // The start of the first copy, fill or launch, and the end of the last, on the host or the
  // device.
  COLUMN(Nullable<Time>, work_start) = kNull;
  COLUMN(Nullable<Time>, work_finish) = kNull;
  // The long sleeps between those two, in which the device had no work either.
  COLUMN(Nanoseconds, idle_ns);
  // The sum over all copies of `host_ns` or `time_ns`, whichever is longer, and their staging.
  COLUMN(Nanoseconds, copying_ns);
  // The waits of copy calls.
  COLUMN(Nanoseconds, waited_ns);
  // The latest moment of any call, whether or not it passes the filter.
  COLUMN(Nullable<Time>, last_time) = kNull;
  // Copies that the device should have timed and did not.
  COLUMN(Count, untimed);
  // Copies that sampling skipped, and whose times are estimated from the timed ones.
  COLUMN(Count, unsampled);
  // Over all threads: the recorder's time around calls, and what timing on the device added to
  // copies and to other calls. See overhead.h.
  COLUMN(Nanoseconds, hooks_ns);
  COLUMN(Nanoseconds, copy_timing_ns);
  COLUMN(Nanoseconds, other_timing_ns);
  COLUMNS_OF(Steps, steps);
};

// The tables to write.
template <template <class...> class List>
using AllRows =
    List<CallRow, DependencyRow, WorkRow, SpanRow, CopyRow, GroupRow, ItemRow, RepeatRow,
         ContentionRow, TouchRow, WindowRow, SiteRow, CountedRow, ProcessRow>;

}  // namespace xfertrace::tables
