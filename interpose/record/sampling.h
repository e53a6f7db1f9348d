// Which calls XFERTRACE_TIMING=sampled times on the device.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "base/clock.h"
#include "base/hash.h"
#include "record/events.h"

namespace xfertrace {

// Copies of at least this size are always timed. Timing adds little to them, and a few of them can
// dominate a run.
inline constexpr uint64_t kAlwaysTimedFrom = uint64_t{1} << 20U;

// What gets a device time: all work for the present, only this call's, or not even that.
enum class DeviceTiming : uint8_t { kAll, kThisCall, kNone };

// A sample is a run of consecutive calls that queue work, so that it shows how they depend on each
// other. Samples have a fixed number of calls and begin at intervals of time. That bounds their
// cost for each second, and a program that makes fewer calls than that is timed throughout.
class Sampler {
 public:
  static constexpr int64_t kCalls = 2048;
  static constexpr uint64_t kInterval = 3200 * kMillisecond;

  // For each call that queues work: returns whether it is in a sample.
  bool admits(uint64_t time) {
    advance(time);
    return is_in_sample() && calls_left_.fetch_sub(1, std::memory_order_relaxed) > 0;
  }

  [[nodiscard]] bool is_in_sample() const {
    return calls_left_.load(std::memory_order_relaxed) > 0;
  }

  // Idle time hardly counts. Otherwise a server would time the start of every request.
  void advance(uint64_t time) {
    uint64_t last = last_time_.load(std::memory_order_relaxed);
    if (time < last + kTick || !last_time_.compare_exchange_strong(last, time)) return;
    const auto passed = static_cast<int64_t>(std::min(time - last, kLongestGap));
    if (time_left_.fetch_sub(passed) > passed) return;
    time_left_ = interval_after(++samples_);
    calls_left_ = kCalls;
  }

 private:
  // All threads share this object, so it is written no more often than this between samples.
  static constexpr uint64_t kTick = 100 * kMicrosecond;
  static constexpr uint64_t kLongestGap = 3 * kMillisecond;
  static constexpr uint64_t kShortIntervals = 5;

  // The first intervals are shorter, so that a short run has samples beyond its warm-up. All vary
  // at random, so that they cannot fall in step with a loop of the program's.
  static int64_t interval_after(uint64_t samples) {
    const uint64_t mean = kInterval >> (kShortIntervals - std::min(samples, kShortIntervals));
    return static_cast<int64_t>(mean / 2 + mix(1, samples + 1) % mean);
  }

  std::atomic<uint64_t> last_time_{0};
  std::atomic<uint64_t> samples_{0};
  std::atomic<int64_t> time_left_{interval_after(0)};
  std::atomic<int64_t> calls_left_{kCalls};
};

// As Sampler::admits, and says in the trace where the API's samples begin and end.
bool is_sampled(Api api, uint64_t time);

// Between samples, a series of launches on one stream is recorded as its first. That keeps what the
// viewer must know, which is that kernels ran between the copies and waits around them.
bool is_left_out_between_samples(Api api, const event::Call& launch);
// Call this for every call that is recorded with sampled timing.
void note_for_sampling(const event::Call& call);
// Has each thread's next launch recorded, for code that must know whether one follows.
void end_series_of_launches();

}  // namespace xfertrace
