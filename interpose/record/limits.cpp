#include "record/limits.h"

#include <atomic>
#include <bit>

#include "record/writer.h"

namespace xfertrace {
namespace {

// Both masks have one bit for each kind of loss. A forked child inherits the first, as it lacks the
// same names as its parent, but not the second, as it has a trace of its own.
constinit std::atomic<uint32_t> reached_limits{0};
struct RecordedLimits {
  std::atomic<uint32_t> kinds{0};
};

}  // namespace

void reach_limit(pb::Loss::Kind kind) { reached_limits |= 1U << static_cast<unsigned>(kind); }

void record_reached_limits() {
  const uint32_t reached = reached_limits.load(std::memory_order_relaxed);
  if (reached == 0) [[likely]] {
    return;
  }
  const uint32_t recorded = ProcessLocal<RecordedLimits>::get().kinds.fetch_or(reached);
  for (uint32_t left = reached & ~recorded; left != 0; left &= left - 1) {
    emit(event::Loss{static_cast<pb::Loss::Kind>(std::countr_zero(left))});
  }
}

}  // namespace xfertrace
