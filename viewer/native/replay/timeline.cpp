#include "replay/timeline.h"

#include <utility>

namespace xfertrace::replay {
namespace {

// Queued copies follow each other with no gap, unless the device has to write their times.
constexpr int64_t kLongestTimestampNs = 1500;

// A time that is not negative loses the amount, as far as it can.
void shorten(int64_t& time, int64_t amount) {
  if (time > 0) time -= std::min(time, amount);
}

// A slot that nothing has joined yet holds the lowest time, which must not wrap.
int64_t after(int64_t time, int64_t delay) { return time == INT64_MIN ? time : time + delay; }

}  // namespace

Timeline::Thread& Timeline::thread_of(const Step& step) {
  if (std::exchange(thread_slot_, step.thread) != step.thread) thread_ = &threads_[step.thread];
  return *thread_;
}

// Sets `start_`.
void Timeline::begin(const EditedStep& edited, Thread& thread) {
  const Step& step = edited.step;
  if (drops_tracer(step)) thread.owed += step.overhead;
  if (edited.does(Edit::kUnstage) && !step.has(kIsDownload)) thread.owed += step.staging;
  const int64_t repaid = std::min(thread.owed, std::max(step.gap, step.since_waker));
  thread.owed -= repaid;
  int64_t removed = repaid + edited.gap_before;
  if ((step.traits & (kAwaitsCopy | kIsMarker)) == 0) removed += std::exchange(thread.gap_after, 0);

  const int64_t own_time = step.gap - (step.waker != kNone ? step.asleep : 0);
  start_ = after(done_[step.thread], std::max<int64_t>(own_time - removed, 0));
  if (step.waker != kNone) {
    const int64_t delay = std::max<int64_t>(step.since_waker - removed, 0);
    start_ = std::max(start_, after(done_[step.waker], delay));
  }
  if (start_ == INT64_MIN) start_ = step.start;
  done_[step.thread + 1] = start_;
}

int64_t Timeline::ready_for(const StepView& view, const EditedStep& edited) const {
  int64_t ready = INT64_MIN;
  if (edited.does(Edit::kDetach)) return ready;
  const int64_t left = edited.does(Edit::kLeaveLegacyStream) ? view.step.legacy : kNone;
  for (const int64_t slot : view.awaited) {
    if (slot != left) ready = std::max(ready, done_[slot]);
  }
  return ready;
}

// Returns when the step's work ends.
int64_t Timeline::place(const EditedStep& edited, int64_t called, int64_t ready) {
  const Step& step = edited.step;
  const bool takes_turn = step.engine != kNone && !edited.does(Edit::kDetach) &&
                          (!step.has(kSharesEngine) || edited.overlap != nullptr);
  Engine* const engine = takes_turn ? &engines_[step.engine] : nullptr;
  const Engine::Turn* const before =
      takes_turn ? engine->turn_before(std::max(ready, called), step.duration) : nullptr;
  const int64_t start =
      std::max(called + step.lead, after(before != nullptr ? before->finish : ready, step.lag));
  const int64_t finish = start + step.duration;
  if (takes_turn && !edited.does(Edit::kYield)) engine->add({start, finish, kNone});
  end_ = std::max(end_, finish);
  work_ = {start, finish, start - called - step.lead};
  return finish;
}

void Timeline::join(const StepView& view, int64_t time) {
  for (const int64_t slot : view.joined) done_[slot] = std::max(done_[slot], time);
}

void Timeline::run_work(const StepView& view, const EditedStep& edited) {
  const Step& step = edited.step;
  const int64_t finish = place(edited, start_, ready_for(view, edited));
  if (step.has(kHoldsThread)) finish_ = std::max(start_, finish + step.tail);
  join(view, finish);
}

// The copies go on a stream of their own, with two sets of buffers. An upload can thus begin a
// burst earlier, and a download need not end until the next burst is called.
void Timeline::run_overlapped(const StepView& view, const EditedStep& edited) {
  Edit& edit = *edited.overlap;
  const bool is_download = edited.step.has(kIsDownload);
  if (!edited.step.has(kContinues) || edit.burst == INT64_MIN) {
    edit.previous_burst = std::exchange(edit.burst, start_);
  }
  if (is_download) {
    finish_ = std::max(finish_, edit.previous_burst);
    edit.burst = place(edited, start_, ready_for(view, edited));
  } else {
    const int64_t called = edit.previous_burst != INT64_MIN ? edit.previous_burst : start_;
    join(view, place(edited, called, INT64_MIN));
  }
}

void Timeline::run(const StepView& view, EditedStep& edited) {
  Step& step = edited.step;
  Thread& thread = thread_of(step);
  begin(edited, thread);
  if (drops_tracer(step)) {
    shorten(step.host, step.timing);
    shorten(step.lead, step.timing);
    if (step.timing > 0 && step.bytes > 0) shorten(step.lag, kLongestTimestampNs);
  }
  if (step.unexplained != 0 && (drops_unexplained_ || edited.does(Edit::kDropUnexplained))) {
    shorten(step.has(kHasWork) ? step.lead : step.host, step.unexplained);
    shorten(step.has(kHasWork) ? step.lag : step.tail, step.unexplained);
  }
  finish_ = start_ + step.host;
  if (step.has(kAwaitsCopy) && thread.drops_wait) {
    finish_ = start_;
  } else if (edited.overlap != nullptr && step.has(kHasWork)) {
    run_overlapped(view, edited);
  } else if (step.has(kHasWork)) {
    run_work(view, edited);
  } else if (step.has(kHoldsThread)) {
    finish_ = std::max(finish_, after(ready_for(view, edited), step.tail));
  }
  done_[step.thread] = finish_;
  end_ = std::max(end_, finish_);
  if (!step.has(kIsMarker)) note_effects(edited, thread);
}

int64_t Timeline::backlog() const {
  int64_t latest = INT64_MIN;
  for (const auto& [slot, thread] : threads_) latest = std::max(latest, done_[slot]);
  return end_ - latest;
}

void Timeline::delay_threads(int64_t delay) {
  for (const auto& [slot, thread] : threads_) done_[slot] += delay;
}

// What a call that is no marker changes for later steps.
void Timeline::note_effects(const EditedStep& edited, Thread& thread) {
  const Step& step = edited.step;
  thread.drops_wait = edited.does(Edit::kDropCall | Edit::kUnblock | Edit::kOverlap);
  if (step.has(kHasWork) && step.bytes == 0) launcher_ = step.thread;
  // JAX has a worker download a result once that is ready, while the thread that launched the work
  // sleeps. Without that wait, whatever came after the worker's call comes after the launch.
  if (thread.drops_wait && step.has(kIsDownload) && launcher_ != kNone) {
    done_[step.thread] = std::min(finish_, launcher_ != step.thread ? done_[launcher_] : finish_);
  }
  thread.gap_after = std::max(thread.gap_after, edited.gap_after);
  if (!edited.does(Edit::kUnstage)) return;
  if (step.has(kIsDownload)) thread.owed += step.staging;
  // JAX converts an array on the caller's thread, before it hands the upload to a worker.
  if (step.has(kIsConverted) && launcher_ != kNone && launcher_ != step.thread) {
    threads_[launcher_].owed += step.staging;
  }
}

}  // namespace xfertrace::replay
