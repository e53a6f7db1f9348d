// A background thread that, once a second, collects device times and writes buffered records to the
// file, so that a crash or a hang loses little. It also watches for the ends of windows and for
// commands, even while the program is idle. It blocks every signal.
//
// It must never keep a process alive. So it stays only while a thread that it knows to be the
// program's does: the one that loaded the recorder, or one that has woken it. After those, it ends
// when it has nothing left to do, and is started again on demand.
#pragma once

#include <array>
#include <atomic>

#include "base/locals.h"

namespace xfertrace {

class Flusher {
 public:
  // The flush functions run in this order. The file comes last, as the others produce records.
  enum class Source { kActivityBuffers, kPendingCommands, kFile };
  // A flush function must not wait for the device. It returns true if work remains for a later
  // round.
  using Flush = bool (*)();

  static Flusher& get() { return ProcessLocal<Flusher>::get(); }

  void add(Source source, Flush flush);

  // Starts the thread, if it is not running.
  void start() { wake(); }

  static void stay_for_this_thread();
  // For a forked child, which has none of its parent's other threads.
  static void forget_threads();

  // For the flusher's own thread: runs every flush function, and returns whether work remains.
  bool flush_all();

  // Tells the flusher that a call was recorded, and starts its thread if that is not running.
  void notice_call() {
    if (!has_new_calls_.load(std::memory_order_relaxed)) [[unlikely]] {
      wake();
    }
  }

  // Pauses the flusher permanently. Call this before the drivers shut down.
  void stop() { pause(); }

  // While this object exists, the flusher's thread runs no flush function, and so calls no driver.
  class Pause {
   public:
    Pause() { get().pause(); }
    Pause(const Pause&) = delete;
    Pause& operator=(const Pause&) = delete;
    ~Pause() { --get().pauses_; }
  };

 private:
  void wake() noexcept;
  void pause();
  void run();
  bool unless_paused(const auto& action);

  std::array<std::atomic<Flush>, 3> flushes_{};
  // This starts out true, so that no call starts the thread until start() or add() is called.
  std::atomic<bool> has_new_calls_{true};
  std::atomic<bool> is_running_{false};
  std::atomic<bool> is_flushing_{false};
  std::atomic<int> pauses_{0};
};

}  // namespace xfertrace
