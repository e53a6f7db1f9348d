#pragma once

#include <atomic>
#include <cstdint>

#include "record/lifetime.h"
#include "record/writer.h"

namespace xfertrace {

// Limits the time that a process spends on one kind of search to 100 ms plus 1% of its run time.
class Budget {
 public:
  // Call this only when a search is really wanted, because the first refusal is recorded in the
  // trace. From that point on, it depends on timing which copies get a name.
  [[nodiscard]] bool has_time() {
    if (spent_ <= 100 * kMillisecond + (now() - start_time()) / 100) return true;
    if (!has_refused_ && !has_refused_.exchange(true)) {
      emit(event::Loss{pb::Loss::Kind::SKIPPED_SEARCH});
    }
    return false;
  }

  // Charges a search that ran from `start` until now to the budget, and records it as a stall.
  void spend(uint64_t start) {
    spent_ += now() - start;
    emit_stall(pb::Stall::Reason::POINTER_SEARCH, start);
  }

 private:
  std::atomic<uint64_t> spent_{0};
  std::atomic<bool> has_refused_{false};
};

}  // namespace xfertrace
