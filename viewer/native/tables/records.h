// The records of which a trace has millions, in the form in which they are sorted.
// proto/trace.proto describes their fields in full.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "tables/columns.h"

namespace xfertrace::tables {

inline int64_t or_zero(OrNull value) { return value != kNull ? value : 0; }

inline OrNull unless_zero(int64_t value) { return value != 0 ? value : kNull; }
inline double unless_zero(double value) { return value != 0 ? value : -0.0; }

inline void keep_least(OrNull& least, int64_t value) {
  least = least == kNull ? value : std::min(least, value);
}

// From this many bytes, a copy's time depends more on its bytes than on its call. model/rules.sql
// gets the figure from here.
inline constexpr int64_t kLargeCopyBytes = 64 << 10;

// What the recorder measured around a copy call, for the findings.
struct Evidence {
  PART(Evidence);
  // The next four were measured.
  COLUMN(Flag, usage_counted);
  // The thread's page faults during the call, and those of them that read the disk.
  COLUMN(Count, faults);
  COLUMN(Count, major_faults);
  // How often the thread lost its processor to another, and how long it had none.
  COLUMN(Count, involuntary_switches);
  COLUMN(Nanoseconds, off_processor);
  // The NUMA node of the host's pages, plus one. 0 is unknown.
  COLUMN(Integer, host_node_plus_one);
  // Of the host's data, or 0.
  int64_t hash;
};

// A call with its result. The first two members are the key that calls are sorted by.
struct Call {
  PART(Call);
  COLUMN(Time, start);
  COLUMN(Id, id);
  int64_t has_returned, duration;
  COLUMN(Named<CallKind>, kind);
  // The name of the API's function.
  COLUMN(StringId, function);
  COLUMN(Id, stack);
  COLUMN(Id, thread);
  COLUMN(Id, stream);
  COLUMN(Id, device);
  // The caller asked to wait for the copy.
  COLUMN(Flag, blocking);
  // The name of the kernel that it launches.
  COLUMN(StringId, kernel);
  // Of the memory that it allocates, fills, pins or frees.
  COLUMN(Bytes, bytes);
  COLUMN(Address, address);
  // The call's own flags argument.
  COLUMN(Integer, flags);
  // The name of the NVTX range that it was made in.
  COLUMN(StringId, range);
  int64_t result, error;
  // The call succeeded, and `result` is that of its OpenCL command, which then failed.
  COLUMN(Flag, failed_later);
  int64_t correlation, event;
  COLUMNS_OF(Evidence, evidence);
  int64_t overhead, asleep;
  // It is no call but a pause of the recorder, which is sorted among the calls.
  int64_t is_stall;
  // How many copies and awaited events follow it in its sorted record.
  int64_t copy_count, await_count;
  // The survey visits it. See `Commands::visit_unusual`.
  int64_t is_unusual;

  [[nodiscard]] int64_t finish() const { return start + duration; }
  [[nodiscard]] bool queues_work() const {
    return kind.is_any(CallKind::COPY, CallKind::KERNEL, CallKind::FILL, CallKind::GRAPH);
  }
  [[nodiscard]] bool has_succeeded() const { return has_returned != 0 && result == 0; }
};

// A copy as its call asked for it.
struct Copy {
  PART(Copy);
  COLUMN(Id, id);
  COLUMN(Named<Direction>, direction);
  COLUMN(Bytes, bytes);
  // In an OpenCL buffer, an address is an offset.
  COLUMN(Address, source);
  COLUMN(Address, target);
  // The blocks of `raw.memory` that those lie in.
  COLUMN(Id, source_memory);
  COLUMN(Id, target_memory);
  OpenEnum<HostMemory> host_memory;
  // Whether the program asked for the copy, or what else brought it about.
  COLUMN(Named<Cause>, cause);
  // What an OpenACC runtime made it for.
  COLUMN(Named<Role>, role);
  int64_t needless, graph_node, node_stack;
  // The shape of a 2D or 3D copy, in bytes, rows and slices. A plain copy has zeros.
  COLUMN(Bytes, width);
  COLUMN(Count, height);
  COLUMN(Count, depth);
  // On each side, the distance from one row to the next, and from one slice to the next.
  COLUMN(Bytes, source_pitch);
  COLUMN(Bytes, source_slice_pitch);
  COLUMN(Bytes, target_pitch);
  COLUMN(Bytes, target_slice_pitch);
  // A hash of the shape and origin on the device. A plain copy has 0.
  int64_t device_layout;
  // Of a copy between two devices.
  COLUMN(Id, source_device);
  COLUMN(Id, target_device);
  // The names that the program gave to the memory.
  COLUMN(StringId, source_label);
  COLUMN(StringId, target_label);
  // The OpenACC directive that it serves.
  COLUMN(Id, directive);
  int64_t file_mapping;
  // The number that `ItemLists` gave to its list of items, or 0 if that is empty.
  int64_t item_list;

  [[nodiscard]] bool is_download() const { return direction == Direction::DtoH; }
  [[nodiscard]] int64_t device_address() const { return is_download() ? source : target; }
  [[nodiscard]] int64_t device_memory() const {
    return is_download() ? source_memory : target_memory;
  }
  [[nodiscard]] int64_t other_address() const { return is_download() ? target : source; }
  [[nodiscard]] bool is_inferred() const {
    return cause.is_any(Cause::MAP, Cause::UNMAP, Cause::MIGRATE);
  }
};

// Work cannot start this long before its call, so such a device time counts as missing.
inline constexpr int64_t kEarliestLeadNs = 1'000'000;

// A record from the device: a copy, kernel, fill or marker, or the failure of an OpenCL command.
struct Work {
  int64_t correlation, start, duration, untimed;
  OpenEnum<WorkKind> kind;
  int64_t direction, bytes, graph_node, kernel, result, error, blocks;

  [[nodiscard]] int64_t finish() const { return start + duration; }
};

// A view of a call with its copies, the events that it awaits and the device's records of its work.
struct Command {
  const Call& call;
  std::span<const Copy> copies;
  std::span<const int64_t> awaits;
  std::span<const Work> work;

  [[nodiscard]] bool is_graph() const { return call.kind == CallKind::GRAPH; }
  [[nodiscard]] bool is_batch() const { return copies.size() > 1 && !is_graph(); }
  [[nodiscard]] int64_t stack_of(const Copy& copy) const {
    return copy.node_stack != 0 ? copy.node_stack : call.stack;
  }
};

// The call must lie in a record as `Commands::add_call` takes it, where its copies follow it.
inline std::span<const Copy> copies_after(const Call& call) {
  return std::span(reinterpret_cast<const Copy*>(&call + 1), call.copy_count);
}

// Rounds halves to even. The result is clamped so that the sum of two cannot overflow.
inline int64_t rounded(double value) {
  constexpr double kLimit = 0x1p61;
  return std::isnan(value) ? 0 : std::llrint(std::clamp(value, -kLimit, kLimit));
}

inline double ratio(int64_t part, int64_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

// A saturating addition, for amounts that are not negative.
inline void add_to(int64_t& sum, int64_t amount) {
  if (__builtin_add_overflow(sum, amount, &sum)) sum = INT64_MAX;
}

}  // namespace xfertrace::tables
