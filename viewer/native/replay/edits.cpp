#include "replay/edits.h"

#include <algorithm>

namespace xfertrace::replay {
namespace {

// A copy's time is its latency and the time of its bytes. This changes the second.
void change_rate(Step& step, const Edit& edit) {
  const bool is_held = step.has(kHoldsThread);
  const int64_t own = is_held ? step.lead + step.duration + std::max<int64_t>(step.tail, 0) : 0;
  const int64_t latency = std::clamp<int64_t>(own, 0, edit.latency);
  const auto before = static_cast<double>(is_held ? own - latency : step.duration);
  const double at_rate = edit.rate > 0 ? static_cast<double>(step.bytes) / edit.rate : before;
  if (at_rate >= before && edit.scale == 1) return;
  constexpr double kLongest = 0x1p60;
  step.duration =
      static_cast<int64_t>(std::clamp(std::min(before, at_rate) * edit.scale, 0.0, kLongest));
  if (!is_held) return;
  step.lead = step.tail = latency / 2;
  step.lag = std::min(step.lag, latency / 2);
  step.host = latency + step.duration;
}

void unblock(Step& step) {
  // The driver stages a large pageable copy on the caller's thread, whatever it was asked.
  if (step.has(kHoldsThread) && !step.has(kIsLarge | kIsPageable)) {
    step.host = std::min(step.host, kQueueingNs);
  }
  step.traits &= ~kHoldsThread;
}

// What is left of a copy is the time of its bytes, which now travel with another copy.
void drop_call(Step& step) {
  step.host = step.has(kHoldsThread) ? step.duration : 0;
  step.lead = step.lag = step.tail = step.timing = step.unexplained = 0;
  step.traits &= ~kHoldsThread;
  if (step.duration == 0) step.traits &= ~kHasWork;
}

}  // namespace

void EditedStep::apply(Edit& edit) {
  actions |= edit.actions;
  gap_before = std::max(gap_before, edit.gap_before);
  gap_after = std::max(gap_after, edit.gap_after);
  if (edit.does(Edit::kOverlap)) overlap = &edit;
  if (step.has(kHasWork)) change_rate(step, edit);
  if (edit.does(Edit::kPin)) step.traits &= ~kIsPageable;
  if (edit.does(Edit::kDropCall)) {
    drop_call(step);
  } else if (edit.does(Edit::kUnblock | Edit::kOverlap) ||
             (edit.does(Edit::kPin) && step.has(kIsAsynchronous))) {
    unblock(step);
  }
}

}  // namespace xfertrace::replay
