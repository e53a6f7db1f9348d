#pragma once

#include <atomic>
#include <cstdint>

#include "record/lifetime.h"
#include "record/writer.h"

namespace xfertrace {

// Bounds the time that a process gives to one kind of search: 100 ms, and a hundredth of its run.
class Budget {
 public:
  [[nodiscard]] bool has_time() const {
    return spent_ <= 100 * kMillisecond + (now() - start_time()) / 100;
  }

  // For a search that has taken from `start` until now.
  void spend(uint64_t start) {
    spent_ += now() - start;
    emit_stall(pb::Stall::Reason::POINTER_SEARCH, start);
  }

 private:
  std::atomic<uint64_t> spent_{0};
};

}  // namespace xfertrace
