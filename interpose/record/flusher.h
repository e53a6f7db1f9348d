// A background thread that, once a second, collects device times and writes buffered records to the
// file, so that a crash or a hang loses little. It blocks every signal. It ends when it has nothing
// left to do and is started again on demand, so that it never keeps a process alive.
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
  bool flush_all();

  std::array<std::atomic<Flush>, 3> flushes_{};
  // This starts out true, so that no call starts the thread until add() has given it work.
  std::atomic<bool> has_new_calls_{true};
  std::atomic<bool> is_running_{false};
  std::atomic<bool> is_flushing_{false};
  std::atomic<int> pauses_{0};
};

}  // namespace xfertrace
