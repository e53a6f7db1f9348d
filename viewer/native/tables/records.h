// The records of which a trace has millions, as they go through the sorts. proto/trace.proto says
// what the fields mean. All are int64_t, which storage/packing.h makes small again.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "storage/parquet_file.h"
#include "storage/words.h"
#include "trace_fields.h"

namespace xfertrace::tables {

// It holds kNull for what is unknown.
using OrNull = int64_t;

inline int64_t or_zero(OrNull value) { return value != kNull ? value : 0; }

inline OrNull unless_zero(int64_t value) { return value != 0 ? value : kNull; }
inline double unless_zero(double value) { return value != 0 ? value : -0.0; }

inline void keep_least(OrNull& least, int64_t value) {
  least = least == kNull ? value : std::min(least, value);
}

// A later format may add values, so this holds any.
template <class Enum>
struct Wide {
  int64_t value;

  bool operator==(Enum other) const { return value == static_cast<int64_t>(other); }
  [[nodiscard]] bool is_any(auto... others) const { return ((*this == others) || ...); }
};

using CallKind = pb::Call::Kind;
using WorkKind = pb::DeviceWork::Kind;
using Direction = pb::Copy::Direction;
using HostMemory = pb::Copy::HostMemory;
using Cause = pb::Copy::Cause;
using Role = pb::Copy::Role;

// With its result. A stall of the recorder takes its place among the calls as one of these.
struct Call {
  int64_t start, id, has_returned, duration;
  Wide<CallKind> kind;
  int64_t function, stack, thread, stream, device, blocking, kernel, bytes, address, flags, range;
  // An OpenCL command can fail after its call has succeeded.
  int64_t result, error, failed_later;
  int64_t correlation, event;
  int64_t usage_counted, faults, major_faults, involuntary_switches, off_processor, hash;
  int64_t host_node_plus_one, is_stall;
  // How many of each follow it in a sort.
  int64_t copy_count, await_count;
  // See commands.h.
  int64_t is_unusual;

  [[nodiscard]] int64_t finish() const { return start + duration; }
  [[nodiscard]] bool has_succeeded() const { return has_returned != 0 && result == 0; }
};

struct Copy {
  int64_t id;
  Wide<Direction> direction;
  int64_t bytes, source, target, source_memory, target_memory;
  Wide<HostMemory> host_memory;
  Wide<Cause> cause;
  Wide<Role> role;
  int64_t needless, graph_node, node_stack;
  int64_t width, height, depth, source_pitch, source_slice_pitch, target_pitch, target_slice_pitch;
  // A hash of the shape and origin on the device. A plain range has 0.
  int64_t device_layout;
  int64_t source_device, target_device, source_label, target_label, directive, file_mapping;
  // Which of the distinct lists of items. The empty one is 0.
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

// Work cannot start well before its call, so such a time counts as missing.
inline constexpr int64_t kEarliestLeadNs = 1'000'000;

struct Work {
  int64_t correlation, start, duration, untimed;
  Wide<WorkKind> kind;
  int64_t direction, bytes, graph_node, kernel, result, error;

  [[nodiscard]] int64_t finish() const { return start + duration; }
};

// A call, with all that belongs to it. It owns none of that.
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

// Of a call that is stored as commands.h says.
inline std::span<const Copy> copies_after(const Call& call) {
  return std::span(reinterpret_cast<const Copy*>(&call + 1), call.copy_count);
}

// From here, a copy's time depends more on its bytes than on its call. findings/moves.sql has it
// too.
inline constexpr int64_t kLargeCopyBytes = 65536;
// findings/outliers.py calls no copy slow that took no longer, with its wait.
inline constexpr int64_t kLongCopyNs = 100'000;

// Halves go to the even neighbour. The limit leaves room to add two.
inline int64_t rounded(double value) {
  constexpr double kLimit = 0x1p61;
  return std::isnan(value) ? 0 : std::llrint(std::clamp(value, -kLimit, kLimit));
}

inline double ratio(int64_t part, int64_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

// For amounts that are not negative. It stops at the largest number.
inline void add_to(int64_t& sum, int64_t amount) {
  if (__builtin_add_overflow(sum, amount, &sum)) sum = INT64_MAX;
}

}  // namespace xfertrace::tables
