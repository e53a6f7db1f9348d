// What each thread, and the process, has done by the time of a call.
#pragma once

#include <unordered_map>

#include "tables/rows.h"

namespace xfertrace::tables {

class Threads {
 public:
  // Calls and stalls come in the order of their starts.
  void begin(const Command& command);
  // For each crossing of that call, in turn.
  void describe(ThreadClock& clock);

  // Whether the thread's call after its last crossing was a wait.
  [[nodiscard]] bool has_awaited(int64_t thread) const { return threads_.at(thread).has_awaited; }

 private:
  struct Thread {
    int64_t busy_until = INT64_MAX;
    int64_t app_time = 0, allocating = 0, synchronising = 0;
    // Since its last crossing.
    bool has_called = false, has_awaited = false;
  };

  std::unordered_map<int64_t, Thread> threads_;
  int64_t thread_id_ = -1;
  Thread* thread_ = nullptr;
  int64_t launches_ = 0, other_writes_ = 0;
};

}  // namespace xfertrace::tables
