// A thread that moves what would be lost in a crash into the file, once a second. It has every
// signal blocked, and lives only while there is something to move, so that it never keeps a process
// alive.
#pragma once

#include <array>
#include <atomic>

#include "base/locals.h"

namespace xfertrace {

class Flusher {
 public:
  // In the order in which they run. The first two make records.
  enum class Source { kActivityBuffers, kPendingCommands, kFile };
  // It must not wait for the device. Returns whether something remains for a later round.
  using Flush = bool (*)();

  static Flusher& get() { return ProcessLocal<Flusher>::get(); }

  void add(Source source, Flush flush);

  // After each call.
  void notice_call() {
    if (!has_new_calls_.load(std::memory_order_relaxed)) [[unlikely]] {
      wake();
    }
  }

  // Before the drivers shut down.
  void stop() { pause(); }

  // While one of these lives, the thread calls no driver.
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
  bool flush_all();

  std::array<std::atomic<Flush>, 3> flushes_{};
  // Starts out true, so that no call wakes a flusher with nothing to do.
  std::atomic<bool> has_new_calls_{true};
  std::atomic<bool> is_running_{false};
  std::atomic<bool> is_flushing_{false};
  std::atomic<int> pauses_{0};
};

}  // namespace xfertrace
