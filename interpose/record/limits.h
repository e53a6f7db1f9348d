// The bounds on the recorder's memory for names and ranges. docs/limits.md states them.
#pragma once

#include <cstddef>

#include "record/events.h"

namespace xfertrace {

// For the texts of labels and of registered NVTX strings, which must stay valid.
inline constexpr size_t kMostBytesOfNames = size_t{16} << 20U;
// For one thread's nested ranges, and for the started ranges of the process.
inline constexpr size_t kMostOpenRanges = 10'000;

// Names and ranges alone make no trace file, so this only remembers the loss.
void reach_limit(pb::Loss::Kind kind);

// With each call: writes those losses that the trace does not have yet.
void record_reached_limits();

}  // namespace xfertrace
