// Measures how long a thread is off the processor between its calls, for `Return.asleep`.
#pragma once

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
  uint64_t measure(uint64_t time) {
    const uint64_t before = std::exchange(time_off_, time_off_until(time));
    const uint64_t asleep = std::min(std::max(time_off_, before) - before, time - last_end_);
    return asleep >= kLeastSleep ? asleep : 0;
  }

  void note_call(uint64_t start, uint64_t end) {
    if (last_end_ == 0 || end - start >= kLong) time_off_ = time_off_until(end);
    last_end_ = end;
  }

 private:
  static constexpr uint64_t kLong = 50 * kMicrosecond;
  static constexpr uint64_t kLeastSleep = 5 * kMicrosecond;

  static uint64_t time_off_until(uint64_t time) {
    return time - read_clock(CLOCK_THREAD_CPUTIME_ID);
  }

  uint64_t last_end_ = 0;
  // How far the trace's clock was ahead of the thread's CPU clock at the last reading.
  uint64_t time_off_ = 0;
};
inline thread_local constinit SleepMeter sleep_meter{};

}  // namespace xfertrace
