// The tables of sums, which stand for the calls and copies that are too many to look at one by one.
// A key can have several rows. rows.h has the conventions.
#pragma once

#include "storage/row_writer.h"
#include "tables/records.h"

namespace xfertrace::tables {

// crossing_kinds: what the findings tell crossings apart by, other than their times.
struct KindRow {
  struct Key {
    int64_t group, bytes, faults;
    // The pinned memory that its host side lies in.
    int64_t host_block;
    // Of a 2D or 3D copy. The pitch is the larger side's, or 0 if either side is opaque.
    int64_t width, rows, pitch, segments;
    // Of a step of a loop with a fixed stride, as in `Crossing`.
    OrNull stride_group;
    int64_t host_step, device_step;
    // It is small, and could join the small one before it, in the same burst and soon after.
    int64_t can_join;
    // It begins where that one ended, on both sides.
    int64_t is_adjacent;
    // It has a call of its own, and is no part of a batch or a graph.
    int64_t is_single;
    // Its time is neither a batch's share nor a guess from its bytes.
    int64_t is_sound;
  } key;
  // Its number, through all processes.
  int64_t kind;

  static std::vector<RowField> fields();
};

// crossing_times: the crossings of one kind that took the same time and the same wait.
struct TimeRow {
  struct Key {
    int64_t kind, time_ns, wait_ns;
  } key;
  int64_t copies;
  // Of the first.
  int64_t start;
  // Sums of what `Crossing` has.
  double unexposed, exposed_if_awaited;

  static std::vector<RowField> fields();
};

// latency_counts: how much longer than its transfer a crossing that holds its thread took.
struct LatencyRow {
  struct Key {
    int64_t group, time_ns;
  } key;
  int64_t count;

  static std::vector<RowField> fields();
};

// launch_counts: how long the call that launched a kernel took.
struct LaunchRow {
  struct Key {
    int64_t time_ns;
  } key;
  int64_t process, count;

  static std::vector<RowField> fields();
};

// held_totals: the crossings that waited for longer than they took, by what they waited for.
struct HeldRow {
  struct Key {
    int64_t group;
    OrNull blocker_kind, blocker_kernel, blocker_group;
  } key;
  int64_t process, copies, wait_ns, time_ns;
  // Of each wait, as much as the thread then spent in its own code, up to its next crossing.
  int64_t usable_ns;

  static std::vector<RowField> fields();
};

// call_totals: the calls that the command is about.
struct CallTotalRow {
  struct Key {
    int64_t device, kind;
    // When the last timing span before them began.
    int64_t since;
  } key;
  int64_t process, calls, succeeded;
  // Of calls that queue no work. One made inside another, by the OpenCL loader or a callback, is
  // part of that one's time.
  int64_t time_ns;

  static std::vector<RowField> fields();
};

}  // namespace xfertrace::tables
