#pragma once

#include <atomic>
#include <cstdint>

#include "record/lifetime.h"
#include "record/writer.h"

namespace xfertrace {

// Time that the recorder may spend: an initial amount, plus one part in `divisor` of the run time.
class Allowance {
 public:
  explicit Allowance(uint64_t initial, uint64_t divisor = 100)
      : initial_(initial), divisor_(divisor) {}

  // It is negative if the allowance is overdrawn.
  [[nodiscard]] int64_t left(uint64_t time) const {
    return static_cast<int64_t>(initial_ + (time - start_time()) / divisor_ - spent_);
  }

  void spend(uint64_t duration) { spent_ += duration; }

 private:
  uint64_t initial_;
  uint64_t divisor_;
  std::atomic<uint64_t> spent_{0};
};

// Limits the time that a process spends on one kind of search to 100 ms plus 1% of its run time.
class Budget {
 public:
  // Call this only when a search is really wanted, because the first refusal is recorded in the
  // trace. From that point on, it depends on timing which copies get a name.
  [[nodiscard]] bool has_time() {
    if (allowance_.left(now()) >= 0) return true;
    if (!has_refused_ && !has_refused_.exchange(true)) {
      emit(event::Loss{pb::Loss::Kind::SKIPPED_SEARCH});
    }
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
