// Which copies XFERTRACE_TIMING=sampled times on the device.
#pragma once

#include <cstdint>

#include "base/hash.h"
#include "base/locals.h"

namespace xfertrace {

// Timing adds little to a copy of this size, and a few such copies can dominate a run.
inline constexpr uint64_t kAlwaysTimedFrom = uint64_t{1} << 20U;

// Copies are timed in runs, as switching costs more than timing one. Each run has a place of its
// own in its period, so that it falls in step with no loop. Runs are counted and not timed:
// choosing by the clock would favour the slow copies that follow a pause.
inline bool is_in_sample(uint64_t copy) {
  constexpr uint64_t kRun = 128;
  constexpr uint64_t kPeriod = 20 * kRun;
  const uint64_t start = mix(1, copy / kPeriod) % kPeriod;
  return (copy + kPeriod - start) % kPeriod < kRun;
}

inline bool next_copy_is_in_sample() {
  struct Sampled;
  return is_in_sample(next_id<Sampled>());
}

}  // namespace xfertrace
