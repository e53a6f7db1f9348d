// The bounds on the recorder's memory for names and ranges. docs/limits.md states them.
#pragma once

#include <cstddef>

#include "record/events.h"

namespace xfertrace {

// Limits the texts of labels and registered NVTX strings, which can never be freed.
inline constexpr size_t kMostBytesOfNames = size_t{16} << 20U;
// Limits the pushed ranges of each thread, and separately the started ranges of the process.
inline constexpr size_t kMostOpenRanges = 10'000;

// Notes that a limit was reached. It writes no record, because a process that uses only labels and
// ranges must not get a trace file.
void reach_limit(pb::Loss::Kind kind);

// Writes a `Loss` for each limit that was reached and is not yet in the trace. It runs at each
// call.
void record_reached_limits();

}  // namespace xfertrace
