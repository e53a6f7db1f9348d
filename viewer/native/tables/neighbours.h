// Compares each transfer with the previous and the next one of its thread, to fill in the columns
// of `Transfer` in rows.h. A row is held back until the thread's next call with a transfer has been
// seen.
#pragma once

#include <deque>
#include <functional>
#include <unordered_map>

#include "tables/rows.h"

namespace xfertrace::tables {

class Neighbours {
 public:
  explicit Neighbours(std::function<void(CopyRow&)> on_done) : on_done_(std::move(on_done)) {}

  CopyRow& next_row() { return *next_row_; }
  // Takes the row that `next_row` gave. Rows come in the order of their starts.
  void add();
  void finish();

 private:
  struct Thread {
    // The transfers of the thread's last call that had any.
    std::vector<CopyRow*> held;
    // The `stride_group` that the last of them will get if the next transfer repeats its step.
    OrNull stride_group = kNull;
  };

  static void relate(Thread& thread, CopyRow& before, CopyRow& row);
  void release(Thread& thread);

  std::function<void(CopyRow&)> on_done_;
  std::unordered_map<int64_t, Thread> threads_;
  std::deque<CopyRow> rows_;
  std::vector<CopyRow*> spare_;
  CopyRow* next_row_ = &rows_.emplace_back();
  int64_t thread_id_ = -1;
  Thread* thread_ = nullptr;
};

}  // namespace xfertrace::tables
