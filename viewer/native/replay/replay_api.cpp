#include "replay/replay_api.h"

#include <algorithm>
#include <bit>
#include <cerrno>
#include <system_error>
#include <utility>

#include "replay/observers.h"
#include "replay/step_file.h"
#include "replay/timeline.h"

namespace xfertrace::replay {
namespace {

constexpr size_t kBase = 0, kExplained = 1;

// What woke the thread accounts for its sleep until then, but not for any that went on afterwards.
int64_t unexplained_sleep(const Step& step) {
  if (step.waker == kNone) return step.asleep;
  return std::clamp<int64_t>(step.since_waker - (step.gap - step.asleep), 0, step.asleep);
}

// The run as it was at one of a scenario's edited calls, and how many of those came before.
struct Mark {
  int64_t time, asleep, drift, calls;
};

struct Scenario {
  Timeline timeline;
  // At the last two edited calls whose numbers are powers of two, and after the very last.
  Mark first{}, next{}, last{};
};

class Replay {
 public:
  explicit Replay(const ReplayRequest& request) : request_(request) {
    scenarios_.reserve(request.scenario_count);
    for (const ReplayScenario& scenario : std::span(request.scenarios, request.scenario_count)) {
      scenarios_.push_back({Timeline(request, scenario)});
    }
    edits_.reserve(request.edit_count);
    for (const ReplayEdit& given : std::span(request.edits, request.edit_count)) {
      Edit& edit = edits_.emplace_back(given);
      for (const int64_t target : std::span(edit.targets, edit.target_count)) {
        (edit.is_by_stack ? by_stack_ : by_group_)[target].push_back(&edit);
      }
    }
  }

  void run(auto& observer) {
    StepReader steps(request_.directory, request_.steps_from, request_.steps_until);
    while (const int64_t* const words = steps.next()) run(StepView(words), observer);
    for (size_t index = 0; index < scenarios_.size(); ++index) {
      const auto& [timeline, first, next, last] = scenarios_[index];
      ReplayScenario& result = request_.scenarios[index];
      result.end = timeline.end();
      result.edited_calls = last.calls;
      const auto for_all_calls = [&first = first, &last = last](int64_t Mark::* figure) {
        const __int128_t later = last.*figure - first.*figure;
        return static_cast<int64_t>(later * last.calls /
                                    std::max<int64_t>(last.calls - first.calls, 1));
      };
      result.stretch = std::max<int64_t>(for_all_calls(&Mark::time), 0);
      result.asleep = for_all_calls(&Mark::asleep);
      result.drift = for_all_calls(&Mark::drift);
    }
  }

 private:
  using Edits = std::unordered_map<int64_t, std::vector<Edit*>>;

  [[nodiscard]] std::span<Edit* const> edits_of(const Step& step) const {
    const Edits& edits = step.group != kNone ? by_group_ : by_stack_;
    const auto found = edits.find(step.group != kNone ? step.group : step.stack);
    return found != edits.end() ? std::span(found->second) : std::span<Edit* const>();
  }

  // How much of the traced run until then does not count.
  [[nodiscard]] int64_t uncounted_until(int64_t time) const {
    const std::span spans(request_.counted, request_.counted_count);
    const auto next = std::ranges::upper_bound(spans, time, {}, &ReplaySpan::start);
    if (next == spans.begin()) return time;
    const ReplaySpan& span = *std::prev(next);
    return time - (span.before + std::min(time, span.finish) - span.start);
  }

  void add_sleep(const Step& step) {
    const int64_t sleep = unexplained_sleep(step);
    if (sleep == 0) return;
    const int64_t uncounted = uncounted_until(step.start) - uncounted_until(step.start - step.gap);
    asleep_ += std::max<int64_t>(sleep - uncounted, 0);
  }

  // A fix that lets the host run ahead leaves more work queued. That work must not hide in the time
  // after a window or in the process's clean-up, as the program still has to wait for its results.
  void end_work() {
    const int64_t usual = scenarios_[kBase].timeline.backlog();
    for (Scenario& scenario : scenarios_) {
      if (scenario.last.calls == 0) continue;
      scenario.timeline.delay_threads(std::max<int64_t>(scenario.timeline.backlog() - usual, 0));
    }
    ++ended_;
  }

  [[gnu::flatten]] void run(const StepView& view, auto& observer) {
    const Step& step = view.step;
    while (ended_ < request_.work_end_count && request_.work_ends[ended_] < step.start) end_work();
    if (step.thread == request_.pacing_thread) add_sleep(step);
    std::span<Edit* const> edits = edits_of(step);
    const Timeline& base = scenarios_[kBase].timeline;
    for (int64_t index = 0; Scenario & scenario : scenarios_) {
      EditedStep edited{step};
      bool is_edited = false;
      for (; !edits.empty() && edits[0]->scenario == index; edits = edits.subspan(1)) {
        if (!edits[0]->takes(step, std::max(base.finish() - base.start(), step.duration))) continue;
        edited.apply(*edits[0]);
        is_edited = true;
      }
      const int64_t end_before = scenario.timeline.end();
      scenario.timeline.run(view, edited);
      observer.see({index, edited, is_edited, end_before, scenario.timeline});
      ++index;
      if (!is_edited) continue;
      const int64_t drift = step.start - scenarios_[kExplained].timeline.start();
      const int64_t uncounted = uncounted_until(step.start);
      const Mark now{base.start() - uncounted, asleep_, drift, scenario.last.calls};
      if (now.calls == 0) scenario.next = now;
      if (std::has_single_bit<uint64_t>(now.calls + 1))
        scenario.first = std::exchange(scenario.next, now);
      scenario.last = {base.end() - uncounted, asleep_, drift, now.calls + 1};
    }
  }

  const ReplayRequest& request_;
  std::vector<Scenario> scenarios_;
  std::vector<Edit> edits_;
  Edits by_group_, by_stack_;
  int64_t asleep_ = 0;
  // How many of the request's `work_ends` have passed.
  int64_t ended_ = 0;
};

int run_replay(const ReplayRequest& request, auto observer) {
  try {
    Replay(request).run(observer);
  } catch (const std::system_error& error) {
    return error.code().value();
  } catch (const std::bad_alloc&) {
    return ENOMEM;
  }
  return 0;
}

}  // namespace
}  // namespace xfertrace::replay

int xft_replay(const ReplayRequest* request) {
  using namespace xfertrace::replay;
  return run_replay(*request, NoObserver{});
}

int xft_replay_parts(const ReplayRequest* request, const int64_t* cuts, int64_t cut_count,
                     ReplayPart* parts) {
  using namespace xfertrace::replay;
  return run_replay(*request, PartObserver(std::span(cuts, cut_count), parts));
}

int xft_replay_excerpts(const ReplayRequest* request, ReplayExcerpt* excerpts) {
  using namespace xfertrace::replay;
  return run_replay(*request, ExcerptObserver(excerpts));
}
