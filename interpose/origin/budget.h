#pragma once

#include <atomic>
#include <cstdint>

#include "record/lifetime.h"
#include "record/writer.h"

namespace xfertrace {

// Bounds the time that a process gives to one kind of search: 100 ms, and a hundredth of its run.
class Budget {
 public:
  // Ask only for a search that is due. The trace tells of the first refusal, because from then on
  // it is a matter of timing which copies get a name.
  [[nodiscard]] bool has_time() {
    if (spent_ <= 100 * kMillisecond + (now() - start_time()) / 100) return true;
    if (!has_refused_ && !has_refused_.exchange(true)) {
      emit(event::Loss{pb::Loss::Kind::SKIPPED_SEARCH});
    }
    return false;
  }

  // For a search that has taken from `start` until now.
  void spend(uint64_t start) {
    spent_ += now() - start;
    emit_stall(pb::Stall::Reason::POINTER_SEARCH, start);
  }

 private:
  std::atomic<uint64_t> spent_{0};
  std::atomic<bool> has_refused_{false};
};

}  // namespace xfertrace
