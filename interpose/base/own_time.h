// Measures how long the recorder holds each of the program's threads, for `Return.overhead`.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/clock.h"

namespace xfertrace {

// One thread's stopwatch. Its methods take the time, because most callers have just read the clock.
class Stopwatch {
 public:
  [[nodiscard]] bool is_running() const { return since_ != 0; }

  [[nodiscard]] uint64_t since() const { return since_; }

  void start(uint64_t time) { since_ = time; }
  void stop(uint64_t time) {
    if (is_running()) total_ += time - std::exchange(since_, 0);
  }

  // Leaves out a span that the trace has as a `Stall`. If that had another stall within it, some of
  // the span has been counted already. Taking all of that back errs towards too little overhead.
  void skip(uint64_t start, uint64_t end) {
    if (!is_running()) return;
    total_ = std::max(total_ + start, since_) - since_;
    since_ = end;
  }

  // Returns the time that has been counted, and counts on from `total`.
  uint64_t exchange(uint64_t total) { return std::exchange(total_, total); }

 private:
  uint64_t since_ = 0;
  uint64_t total_ = 0;
};
inline thread_local constinit Stopwatch own_time{};

// While this object exists, the thread's time counts as the recorder's own. Of nested ones, only
// the outermost reads the clock.
class OwnTime {
 public:
  OwnTime() {
    if (is_outermost_) own_time.start(now());
  }
  OwnTime(const OwnTime&) = delete;
  OwnTime& operator=(const OwnTime&) = delete;
  ~OwnTime() {
    if (is_outermost_ && own_time.is_running()) own_time.stop(now());
  }

 private:
  bool is_outermost_ = !own_time.is_running();
};

}  // namespace xfertrace
