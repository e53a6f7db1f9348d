#pragma once

#include <functional>
#include <vector>

#include "storage/pages.h"
#include "tables/records.h"

namespace xfertrace::tables {

// The device's records, by correlation. If calls share one, the first to ask has its records.
class WorkIndex {
 public:
  explicit WorkIndex(const Workspace& workspace) : work_(workspace) {}

  // Records may be added in any order, but only before the first `rewind`.
  void add(const Work& work) { work_.add(work); }
  void absorb(WorkIndex& other) { work_.absorb(other.work_); }

  // Starts a new pass, in which no record has been taken.
  void rewind() {
    is_taken_.assign(work_.size(), false);
    left_ = work_.size();
    asked_ = INT64_MAX;
  }

  void take(int64_t correlation, const auto& taker) {
    const uint64_t size = work_.size();
    uint64_t position = next_;
    // A thread's correlation ids rise, so a search is needed only if the next record is not the
    // one.
    if (correlation <= asked_ || (position < size && work_[position].correlation < correlation)) {
      position = work_.count_below({correlation});
    }
    for (; position < size; ++position) {
      const Work& work = work_[position];
      if (work.correlation != correlation) break;
      if (is_taken_[position]) [[unlikely]] {
        position = work_.count_up_to({correlation});
        break;
      }
      is_taken_[position] = true;
      --left_;
      taker(work);
    }
    asked_ = correlation;
    next_ = position;
  }

  void visit_untaken(const std::function<void(const Work&)>& visitor) {
    for (uint64_t position = 0, left = left_; left > 0; ++position) {
      if (is_taken_[position]) continue;
      --left;
      visitor(work_[position]);
    }
  }

 private:
  Pages<Work, 1> work_;
  std::vector<bool> is_taken_;
  uint64_t left_ = 0;
  // The last correlation that was asked for, and the position of the first record above it.
  int64_t asked_ = 0;
  uint64_t next_ = 0;
};

}  // namespace xfertrace::tables
