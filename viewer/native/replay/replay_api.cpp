#include "replay/replay_api.h"

#include <cerrno>
#include <optional>
#include <system_error>

#include "replay/step_file.h"
#include "replay/timeline.h"

namespace xfertrace::replay {
namespace {

// The run as it was at the start or the end of a scenario's edits.
struct Mark {
  int64_t time, asleep, drift;
};

struct Scenario {
  Timeline timeline;
  std::optional<Mark> first;
  Mark last;
};

class Replay {
 public:
  explicit Replay(const ReplayRequest& request) : request_(request) {
    scenarios_.reserve(request.scenario_count);
    for (const ReplayScenario& scenario : std::span(request.scenarios, request.scenario_count)) {
      scenarios_.push_back({Timeline(request, scenario), std::nullopt, {}});
    }
    edits_.reserve(request.edit_count);
    for (const ReplayEdit& given : std::span(request.edits, request.edit_count)) {
      Edit& edit = edits_.emplace_back(given);
      for (const int64_t target : std::span(edit.targets, edit.target_count)) {
        (edit.is_by_stack ? by_stack_ : by_group_)[target].push_back(&edit);
      }
    }
  }

  void run() {
    StepReader steps(request_.directory, request_.steps_from, request_.steps_until);
    while (const int64_t* const words = steps.next()) run(StepView(words));
    for (size_t index = 0; index < scenarios_.size(); ++index) {
      const auto& [timeline, first, last] = scenarios_[index];
      ReplayScenario& result = request_.scenarios[index];
      result.end = timeline.end();
      result.stretch = first ? last.time - first->time : 0;
      result.asleep = first ? last.asleep - first->asleep : 0;
      result.drift = first ? last.drift - first->drift : 0;
    }
  }

 private:
  using Edits = std::unordered_map<int64_t, std::vector<Edit*>>;

  [[nodiscard]] std::span<Edit* const> edits_of(const Step& step) const {
    const Edits& edits = step.group != kNone ? by_group_ : by_stack_;
    const auto found = edits.find(step.group != kNone ? step.group : step.stack);
    return found != edits.end() ? std::span(found->second) : std::span<Edit* const>();
  }

  [[gnu::flatten]] void run(const StepView& view) {
    const Step& step = view.step;
    if (step.thread == request_.main_thread && step.waker == kNone) asleep_ += step.asleep;
    std::span<Edit* const> edits = edits_of(step);
    const Timeline& base = scenarios_[0].timeline;
    for (int64_t index = 0; Scenario & scenario : scenarios_) {
      EditedStep edited{step};
      bool is_edited = false;
      for (; !edits.empty() && edits[0]->scenario == index; edits = edits.subspan(1)) {
        if (!edits[0]->takes(step, std::max(base.finish() - base.start(), step.duration))) continue;
        edited.apply(*edits[0]);
        is_edited = true;
      }
      scenario.timeline.run(view, edited);
      ++index;
      if (!is_edited) continue;
      const int64_t drift = step.start - scenarios_[1].timeline.start();
      if (!scenario.first) scenario.first = {base.start(), asleep_, drift};
      scenario.last = {base.end(), asleep_, drift};
    }
  }

  const ReplayRequest& request_;
  std::vector<Scenario> scenarios_;
  std::vector<Edit> edits_;
  Edits by_group_, by_stack_;
  int64_t asleep_ = 0;
};

}  // namespace
}  // namespace xfertrace::replay

int xft_replay(const ReplayRequest* request) {
  try {
    xfertrace::replay::Replay(*request).run();
  } catch (const std::system_error& error) {
    return error.code().value();
  } catch (const std::bad_alloc&) {
    return ENOMEM;
  }
  return 0;
}
