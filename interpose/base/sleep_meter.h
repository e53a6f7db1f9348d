// Measures how long a thread sleeps between its calls, for `Return.asleep`.
#pragma once

#include <sys/resource.h>

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/clock.h"

namespace xfertrace {

// Reading a thread's CPU clock takes a system call, so it is done only after a long gap or a long
// call. Sleep during the short ones in between is then put down to the next long gap.
class SleepMeter {
 public:
  [[nodiscard]] bool ends_long_gap(uint64_t time) const {
    return last_end_ != 0 && time - last_end_ >= kLong;
  }

  // Returns the sleep in the long gap that ends at `time`.
  uint64_t measure(uint64_t time) { return std::min(sleep_until(time), time - last_end_); }

  void note_call(uint64_t start, uint64_t end) {
    if (last_end_ == 0 || end - start >= kLong) sleep_until(end);
    last_end_ = end;
  }

 private:
  static constexpr uint64_t kLong = 50 * kMicrosecond;
  static constexpr uint64_t kLeastSleep = 5 * kMicrosecond;

  // Since the last reading. A thread that was only preempted has not slept.
  uint64_t sleep_until(uint64_t time) {
    const uint64_t before = std::exchange(time_off_, time - read_clock(CLOCK_THREAD_CPUTIME_ID));
    const uint64_t off = std::max(time_off_, before) - before;
    rusage usage{};
    if (off < kLeastSleep || getrusage(RUSAGE_THREAD, &usage) != 0) return 0;
    return std::exchange(voluntary_switches_, usage.ru_nvcsw) != usage.ru_nvcsw ? off : 0;
  }

  uint64_t last_end_ = 0;
  // How far the trace's clock was ahead of the thread's CPU clock at the last reading.
  uint64_t time_off_ = 0;
  int64_t voluntary_switches_ = 0;
};
inline thread_local constinit SleepMeter sleep_meter{};

}  // namespace xfertrace
