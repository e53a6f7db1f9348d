// What tracing added to a call.
#pragma once

#include "tables/definitions.h"

namespace xfertrace::tables {

// The recorder's own time before the call. Older recorders did not measure it, and theirs is taken
// to be that of a tight loop.
inline int64_t hook_time_of(const Call& call, const Definitions& definitions) {
  constexpr int64_t kUnmeasuredNs = 700;
  return definitions.measures_overhead ? call.overhead : kUnmeasuredNs;
}

// CUPTI and a profiling queue do their work inside the driver's call, where the recorder cannot
// time it apart. Like the rest of the call, it takes longer on a slow host or with cold caches, so
// it is taken to be a share of the time that the call took to queue its work in this run.
// docs/performance.md has the measurements.
inline int64_t timing_cost_of(const Command& command, int64_t queueing,
                              const Definitions& definitions) {
  constexpr double kCuptiShare = 0.3;
  constexpr double kNvidiaQueueShare = 0.7;
  constexpr double kQueueShare = 0.15;
  // A longer call is doing something else, such as loading a kernel or staging data.
  constexpr int64_t kLongestQueueingNs = 25'000;
  const Definitions::Device* const device = definitions.device_of(command.call);
  if (command.work.empty() || device == nullptr) return 0;
  const double share = device->is_cuda     ? kCuptiShare
                       : device->is_nvidia ? kNvidiaQueueShare
                                           : kQueueShare;
  return rounded(share * static_cast<double>(std::min(queueing, kLongestQueueingNs)));
}

}  // namespace xfertrace::tables
