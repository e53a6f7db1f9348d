// Each crossing, against its neighbours in its thread. rows.h says what that gives.
#pragma once

#include <deque>
#include <functional>
#include <unordered_map>

#include "tables/rows.h"
#include "tables/threads.h"

namespace xfertrace::tables {

class Neighbours {
 public:
  explicit Neighbours(std::function<void(CopyRow&)> on_done) : on_done_(std::move(on_done)) {}

  CopyRow& next_row() { return *next_row_; }
  // Takes that row, in the order of their starts. It is done once the thread's next crossing is
  // known.
  void add();
  void finish(const Threads& threads);

 private:
  struct Thread {
    // The crossings of its last call. Only the last of them can still lack a neighbour.
    std::vector<CopyRow*> held;
    // For the last of them: the group of the one before, if only its next step is in doubt.
    OrNull stride_group = kNull;
  };

  static void relate(Thread& thread, CopyRow& before, CopyRow& row);
  void release(Thread& thread, bool is_awaited);

  std::function<void(CopyRow&)> on_done_;
  std::unordered_map<int64_t, Thread> threads_;
  std::deque<CopyRow> rows_;
  std::vector<CopyRow*> spare_;
  CopyRow* next_row_ = &rows_.emplace_back();
  int64_t thread_id_ = -1;
  Thread* thread_ = nullptr;
};

}  // namespace xfertrace::tables
