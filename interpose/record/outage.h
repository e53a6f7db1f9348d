// Tracks a period during which the trace file cannot be written, and decides when to try again.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/clock.h"

namespace xfertrace {

class Outage {
 public:
  // The next try comes after a sixteenth of the time that the outage has lasted, within limits.
  // Tries then cost the program little, and the delay in resuming is small beside the outage
  // itself.
  void note_failure(uint64_t time) {
    if (start_ == 0) start_ = time;
    next_try_ = time + std::clamp((time - start_) / 16, 50 * kMicrosecond, kSecond);
  }

  void make_permanent() { is_permanent_ = true; }
  void end() { start_ = next_try_ = 0; }

  [[nodiscard]] bool is_permanent() const { return is_permanent_; }
  [[nodiscard]] bool allows_try(uint64_t time) const { return !is_permanent_ && time >= next_try_; }

 private:
  uint64_t start_ = 0;
  uint64_t next_try_ = 0;
  bool is_permanent_ = false;
};

}  // namespace xfertrace
