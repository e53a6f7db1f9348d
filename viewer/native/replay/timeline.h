// The times of one scenario. Each step starts as soon as its thread and its dependencies allow, and
// the program's own time between calls is kept.
#pragma once

#include <unordered_map>
#include <vector>

#include "replay/edits.h"
#include "replay/engine.h"

namespace xfertrace::replay {

class Timeline {
 public:
  Timeline(const ReplayRequest& request, const ReplayScenario& scenario)
      : keeps_tracer_(scenario.keeps_tracer),
        drops_unexplained_(scenario.drops_unexplained),
        done_(request.slots, INT64_MIN),
        engines_(request.engines) {}

  void run(const StepView& view, EditedStep& edited);
  // How long the queued work goes on after the last call.
  [[nodiscard]] int64_t backlog() const;
  void delay_threads(int64_t delay);

  // When the last step's call began and returned.
  [[nodiscard]] int64_t start() const { return start_; }
  [[nodiscard]] int64_t finish() const { return finish_; }
  [[nodiscard]] int64_t end() const { return end_; }
  // When the last work on a device began and ended, and how long other work had held it back.
  struct Work {
    int64_t start, finish, delay;
  };
  [[nodiscard]] const Work& work() const { return work_; }

 private:
  struct Thread {
    // Time that is to come out of its next gaps: the recorder's, and staging that an edit removed.
    int64_t owed = 0;
    // What its last copy's edit takes out of the next gap, and whether it takes the wait too.
    int64_t gap_after = 0;
    bool drops_wait = false;
  };

  // A narrowed report gives the tracer's time for its own part of the run.
  [[nodiscard]] bool drops_tracer(const Step& step) const {
    return !keeps_tracer_ && step.has(kIsKept);
  }
  Thread& thread_of(const Step& step);
  void begin(const EditedStep& edited, Thread& thread);
  [[nodiscard]] int64_t ready_for(const StepView& view, const EditedStep& edited) const;
  int64_t place(const EditedStep& edited, int64_t called, int64_t ready);
  void run_work(const StepView& view, const EditedStep& edited);
  void run_overlapped(const StepView& view, const EditedStep& edited);
  void note_effects(const EditedStep& edited, Thread& thread);
  void join(const StepView& view, int64_t time);

  bool keeps_tracer_, drops_unexplained_;
  // By slot.
  std::vector<int64_t> done_;
  std::vector<Engine> engines_;
  std::unordered_map<int64_t, Thread> threads_;
  int64_t thread_slot_ = kNone;
  Thread* thread_ = nullptr;
  // The slot of the last thread to queue other work than a transfer.
  int64_t launcher_ = kNone;
  int64_t start_ = 0, finish_ = 0, end_ = INT64_MIN;
  Work work_{};
};

}  // namespace xfertrace::replay
