#include "record/window_control.h"

#include <algorithm>
#include <mutex>
#include <optional>

#include "record/carried.h"
#include "record/flusher.h"
#include "record/lifetime.h"
#include "record/settings.h"
#include "record/switch_files.h"
#include "record/window.h"
#include "record/writer.h"

namespace xfertrace {
namespace {

// While the flusher's thread runs, calls need not look at the clock for the windows' sake.
constinit std::atomic<bool> are_windows_watched{false};
constinit std::atomic<bool> are_all_calls_watched{false};
constinit std::atomic<uint64_t> time_in_gaps{0};

class WindowControl {
 public:
  // Runs `change`, and then opens or closes the window if that is due. Returns when the clock will
  // next make it due.
  uint64_t update(const auto& change) {
    const std::lock_guard lock(mutex_);
    const uint64_t time = now();
    const bool was_asked_for = is_asked_for();
    change(time);
    if (!was_asked_for && is_asked_for()) asked_at_ = time;
    if (!has_begun_) return kNever;
    if (opened_at_ == 0 && is_wanted(time)) open();
    if (opened_at_ != 0 && !is_wanted(time)) close(time);
    publish();
    if (opened_at_ != 0) return deadline_;
    return !command_ && time < end_of_delay() ? end_of_delay() : kNever;
  }

  // Until now the process has made no call, so a window that is due can start when it became due.
  void begin(uint64_t time) {
    if (std::exchange(has_begun_, true)) return;
    command_ = command_for_job();
    if (!is_wanted(time)) {
      // An empty window says what `Process.is_armed` could not yet know.
      if (!settings().is_armed()) emit(event::Window{start_time(), start_time()});
      return;
    }
    const bool is_by_command = command_ && settings().is_armed();
    start_at(is_by_command ? time : std::max(asked_at_, end_of_delay()));
    if (settings().is_armed()) emit(event::Window{opened_at_});
  }

  void obey(SwitchCommand command, uint64_t time) {
    command_ = command;
    if (command != SwitchCommand::kStart) return;
    time_left_ = settings().duration;
    if (opened_at_ != 0) deadline_ = deadline_from(time);
  }

  std::atomic<void (*)()> after_window{nullptr};

  // Change these only within update().
  bool is_profiler_started = false;
  uint64_t open_ranges = 0;
  uint64_t graph_captures = 0;

 private:
  static constexpr uint64_t kNever = UINT64_MAX;

  static uint64_t end_of_delay() { return start_time() + settings().delay; }

  [[nodiscard]] uint64_t deadline_from(uint64_t time) const {
    return time + std::min(time_left_, kNever - time);
  }

  [[nodiscard]] bool is_asked_for() const {
    return settings().capture == Capture::kAll || is_profiler_started || open_ranges > 0;
  }

  [[nodiscard]] bool is_wanted(uint64_t time) const {
    if (opened_at_ != 0 ? time >= deadline_ : time_left_ == 0) return false;
    if (command_) return command_ == SwitchCommand::kStart;
    return time >= end_of_delay() && is_asked_for();
  }

  void start_at(uint64_t time) {
    opened_at_ = time;
    deadline_ = deadline_from(time);
    time_in_gaps += time - closed_at_;
  }

  void open() {
    write_carried(closed_at_, [this] {
      start_at(now());
      emit(event::Window{opened_at_});
      end_of_last_gap = opened_at_;
      publish();
    });
    Flusher::get().notice_call();
  }

  void close(uint64_t time) {
    closed_at_ = std::clamp(time, opened_at_, deadline_);
    if (time_left_ != kNever) time_left_ = deadline_ - closed_at_;
    const event::Window window{std::exchange(opened_at_, 0), closed_at_};
    publish();
    emit(window);
    Flusher::get().notice_call();
  }

  void publish() const {
    const bool needs_calls = graph_captures > 0 || !are_windows_watched || are_all_calls_watched;
    const Level outside = needs_calls ? Level::kWatching : Level::kState;
    const Level level = opened_at_ != 0 ? Level::kAll : outside;
    // Every call reads this cache line, so it is not written without need.
    if (recording_level != level) recording_level = level;
  }

  std::mutex mutex_;
  bool has_begun_ = false;
  // Once there has been a command, the program's own switches and the delay no longer count.
  std::optional<SwitchCommand> command_;
  uint64_t asked_at_ = 0;
  // 0 while the window is closed.
  uint64_t opened_at_ = 0;
  uint64_t closed_at_ = start_time();
  // What was left of XFERTRACE_DURATION when the window last closed, and when the open window will
  // have used that up.
  uint64_t time_left_ = settings().duration;
  uint64_t deadline_ = kNever;
};

uint64_t update_windows(const auto& change) {
  WindowControl& control = ProcessLocal<WindowControl>::get();
  const uint64_t due = control.update([&](uint64_t time) { change(control, time); });
  if (const auto action = control.after_window.load(); action != nullptr && !is_window_open()) {
    action();
  }
  return due;
}

}  // namespace

void after_window_closes(void (*action)()) {
  ProcessLocal<WindowControl>::get().after_window = action;
}

void attend_to_windows() {
  if (are_windows_watched.load(std::memory_order_relaxed)) [[likely]] {
    return;
  }
  update_windows([](WindowControl& control, uint64_t time) { control.begin(time); });
  if (ProcessLocal<TraceFile>::get().is_ours()) Flusher::get().start();
}

void note_profiler_call(bool is_start) {
  if (settings().capture != Capture::kProfilerApi) return;
  update_windows([=](WindowControl& control, uint64_t) { control.is_profiler_started = is_start; });
}

void enter_chosen_range() {
  update_windows([](WindowControl& control, uint64_t) { ++control.open_ranges; });
}

void leave_chosen_range() {
  update_windows([](WindowControl& control, uint64_t) { --control.open_ranges; });
}

void note_graph_capture(bool has_begun) {
  update_windows([=](WindowControl& control, uint64_t) {
    if (has_begun) {
      ++control.graph_captures;
    } else if (control.graph_captures > 0) {
      --control.graph_captures;
    }
  });
}

void watch_all_calls() {
  are_all_calls_watched = true;
  Level least = Level::kState;
  recording_level.compare_exchange_strong(least, Level::kWatching);
}

uint64_t watch_windows() {
  // A thousand ranks that look at a network file system are a load on its servers.
  const TraceFile& file = ProcessLocal<TraceFile>::get();
  const uint64_t interval = file.exists() && file.is_buffered() ? kSecond : 100 * kMillisecond;
  const std::optional<SwitchCommand> command = command_for_process();
  const uint64_t due = update_windows([&](WindowControl& control, uint64_t time) {
    control.begin(time);
    are_windows_watched = true;
    if (command) control.obey(*command, time);
  });
  if (command) {
    // The user's next command is often a report, which should find all of the window.
    Flusher::get().flush_all();
    acknowledge_command();
  }
  return std::min(due, now() + interval);
}

void stop_watching_windows() {
  update_windows([](WindowControl&, uint64_t) { are_windows_watched = false; });
}

uint64_t time_in_windows(uint64_t time) {
  const uint64_t passed = time - start_time();
  return passed - std::min(time_in_gaps.load(std::memory_order_relaxed), passed);
}

void forget_windows() {
  are_windows_watched = false;
  are_all_calls_watched = false;
  time_in_gaps = 0;
  end_of_last_gap = 0;
  recording_level = Level::kAll;
}

}  // namespace xfertrace
