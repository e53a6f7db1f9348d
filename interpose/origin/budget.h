#pragma once

#include <atomic>
#include <cstdint>

#include "record/window_control.h"
#include "record/writer.h"

namespace xfertrace {

// Time that the recorder may spend: an initial amount, plus one part in `divisor` of the time for
// which it has been recording.
class Allowance {
 public:
  explicit Allowance(uint64_t initial, uint64_t divisor = 100)
      : initial_(initial), divisor_(divisor) {}

  // It is negative if the allowance is overdrawn.
  [[nodiscard]] int64_t left(uint64_t time) const {
    return static_cast<int64_t>(initial_ + time_in_windows(time) / divisor_ - spent_);
  }

  void spend(uint64_t duration) { spent_ += duration; }

 private:
  uint64_t initial_;
  uint64_t divisor_;
  std::atomic<uint64_t> spent_{0};
};

inline void record_skipped_search(std::atomic<bool>& is_recorded) {
  if (!is_recorded && !is_recorded.exchange(true)) {
    emit(event::Loss{pb::Loss::Kind::SKIPPED_SEARCH});
  }
}

// Limits the number of searches to an initial amount, and then to one of every 10,000 that are
// wanted. The first refusal is recorded in the trace.
class Quota {
 public:
  explicit Quota(uint64_t initial) : initial_(initial) {}

  [[nodiscard]] bool take() {
    const uint64_t wanted = wanted_.fetch_add(1, std::memory_order_relaxed) + 1;
    if (wanted <= initial_ || wanted % 10'000 == 0) return true;
    record_skipped_search(has_refused_);
    return false;
  }

 private:
  uint64_t initial_;
  std::atomic<uint64_t> wanted_{0};
  std::atomic<bool> has_refused_{false};
};

// Limits the time that a process spends on one kind of search to 100 ms plus 1% of its run time.
class Budget {
 public:
  // Call this only when a search is really wanted, because the first refusal is recorded in the
  // trace. From that point on, it depends on timing which copies get a name.
  [[nodiscard]] bool has_time() {
    if (allowance_.left(now()) >= 0) return true;
    record_skipped_search(has_refused_);
    return false;
  }

  // Charges a search that ran from `start` until now to the budget, and records it as a stall.
  void spend(uint64_t start) {
    allowance_.spend(now() - start);
    emit_stall(pb::Stall::Reason::POINTER_SEARCH, start);
  }

 private:
  Allowance allowance_{100 * kMillisecond};
  std::atomic<bool> has_refused_{false};
};

}  // namespace xfertrace
