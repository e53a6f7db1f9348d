// Which copies XFERTRACE_TIMING=sampled times on the device.
#pragma once

#include <cstdint>

#include "base/hash.h"
#include "base/locals.h"

namespace xfertrace {

// Copies of at least this size are always timed. Timing adds little to them, and a few of them can
// dominate a run.
inline constexpr uint64_t kAlwaysTimedFrom = uint64_t{1} << 20U;

// Whether the copy with this serial number is timed. Of every 2,560 copies, 128 consecutive ones
// are, because switching timing on and off costs more than timing one copy. Those 128 start at a
// pseudo-random point in each period, so that they cannot fall in step with a loop of the
// program's. The choice goes by count, since choosing by the clock would favour the slow copies
// that follow a pause.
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
