// What a fix changes in a step.
#pragma once

#include "replay/replay_api.h"
#include "replay/step.h"

namespace xfertrace::replay {

// An edit, with what it remembers of the steps that it has met.
struct Edit : ReplayEdit {
  // For `kOverlap`: when the previous burst of copies began or ended, and when this one did.
  int64_t previous_burst = INT64_MIN, burst = INT64_MIN;

  [[nodiscard]] bool does(int64_t action) const { return (actions & action) != 0; }
  // Whether it applies to a step of one of its targets. Call it once for each such step.
  bool takes(const Step& step, int64_t span) {
    return step.has(traits | kIsKept) && span >= least_span && skipped-- <= 0 && most-- > 0;
  }
};

// A step with its edits. Their durations are in the step, and the other members are what the
// timeline has to do differently.
struct EditedStep {
  Step step;
  int64_t actions = 0, gap_before = 0, gap_after = 0;
  Edit* overlap = nullptr;

  [[nodiscard]] bool does(int64_t action) const { return (actions & action) != 0; }
  void apply(Edit& edit);
};

}  // namespace xfertrace::replay
