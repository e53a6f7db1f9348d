// Keeps the running totals of each thread and of the process. See `ThreadClock` in rows.h.
#pragma once

#include <unordered_map>

#include "tables/rows.h"

namespace xfertrace::tables {

class Threads {
 public:
  // Calls and stalls come in the order of their starts.
  void begin(const Command& command);
  // Call this once for each transfer of the current call.
  void describe(ThreadClock& clock);

 private:
  struct Thread {
    int64_t busy_until = INT64_MAX;
    int64_t app_time = 0;
    // Whether the thread has made a call since its last transfer.
    bool has_called = false;
  };

  std::unordered_map<int64_t, Thread> threads_;
  int64_t thread_id_ = -1;
  Thread* thread_ = nullptr;
  int64_t launches_ = 0, other_writes_ = 0;
};

}  // namespace xfertrace::tables
