// What a replay reports beyond its totals. An observer sees each step in each scenario, in the
// order of the steps and then of the scenarios.
#pragma once

#include <algorithm>
#include <span>

#include "replay/timeline.h"

namespace xfertrace::replay {

// A step that a scenario has just run.
struct Replayed {
  int64_t scenario;
  const EditedStep& edited;
  bool is_edited;
  int64_t end_before;
  const Timeline& timeline;

  // Nothing has ended before a process's first call.
  [[nodiscard]] int64_t began() const {
    return end_before == INT64_MIN ? timeline.start() : end_before;
  }
  // How much longer the step made the run.
  [[nodiscard]] int64_t added() const { return timeline.end() - began(); }
};

struct NoObserver {
  void see(const Replayed& /*any*/) {}
};

class PartObserver {
 public:
  PartObserver(std::span<const int64_t> cuts, ReplayPart* parts) : cuts_(cuts), parts_(parts) {}

  void see(const Replayed& replayed) {
    const int64_t start = replayed.edited.step.start;
    if (replayed.scenario == 0) {
      while (part_ < cuts_.size() && cuts_[part_] <= start) ++part_;
      added_without_edits_ = replayed.added();
      return;
    }
    ReplayPart& part = parts_[(replayed.scenario * (cuts_.size() + 1)) + part_];
    part.saving += added_without_edits_ - replayed.added();
    if (!replayed.is_edited) return;
    if (part.edited_calls++ == 0) part.first_edited = start;
    part.last_edited = start;
  }

 private:
  std::span<const int64_t> cuts_;
  ReplayPart* parts_;
  size_t part_ = 0;
  int64_t added_without_edits_ = 0;
};

class ExcerptObserver {
 public:
  explicit ExcerptObserver(ReplayExcerpt* excerpts) : excerpts_(excerpts) {}

  void see(const Replayed& replayed) {
    if (replayed.scenario == 0) without_edits_ = times_of(replayed);
    const Step& step = replayed.edited.step;
    ReplayExcerpt& excerpt = excerpts_[replayed.scenario];
    if (step.start < excerpt.from || step.start >= excerpt.until) return;
    if (excerpt.count < excerpt.capacity) {
      excerpt.calls[excerpt.count] = {step.start, step.stack, without_edits_, times_of(replayed)};
    }
    ++excerpt.count;
  }

 private:
  static ReplayTimes times_of(const Replayed& replayed) {
    const Timeline& timeline = replayed.timeline;
    const Step& step = replayed.edited.step;
    const Timeline::Work work = step.has(kHasWork) ? timeline.work() : Timeline::Work{};
    return {.end_before = replayed.began(),
            .end = timeline.end(),
            .start = timeline.start(),
            .finish = timeline.finish(),
            .staging = replayed.edited.does(Edit::kUnstage) ? 0 : step.staging,
            .work_start = work.start,
            .work_finish = work.finish,
            .work_delay = work.delay};
  }

  ReplayExcerpt* excerpts_;
  ReplayTimes without_edits_{};
};

}  // namespace xfertrace::replay
