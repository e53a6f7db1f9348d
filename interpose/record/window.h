// Whether calls are being recorded. window_control.h decides that.
#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

namespace xfertrace {

// How much is being recorded. Each hook has a least level, below which its calls go straight to the
// driver. The level can fall at any moment, so every handler must also work outside a window.
enum class Level : uint8_t {
  // Outside a window: only what later calls depend on, such as allocations, is kept, in memory.
  kState,
  // Still outside a window, but all calls reach their handlers. A stream is being captured into a
  // graph, whose copies a window may launch, or the flusher has ended and a call must restart it,
  // or the process is exiting.
  kWatching,
  // In a window.
  kAll,
};

// It is kAll until the process's first call has applied the settings.
inline constinit std::atomic<Level> recording_level{Level::kAll};

inline bool is_window_open() {
  return recording_level.load(std::memory_order_relaxed) == Level::kAll;
}

// When recording last resumed after calls had gone unrecorded, or 0 if it never has.
inline constinit std::atomic<uint64_t> end_of_last_gap{0};

// For state that is right only if every call has been seen since it was made.
class GapDetector {
 public:
  // Whether recording has resumed since the last reset.
  [[nodiscard]] bool has_missed_calls() const {
    return seen_ != end_of_last_gap.load(std::memory_order_relaxed);
  }

  // Returns whether any calls had been missed.
  bool reset() {
    const uint64_t latest = end_of_last_gap.load(std::memory_order_relaxed);
    return std::exchange(seen_, latest) != latest;
  }

 private:
  uint64_t seen_ = 0;
};

}  // namespace xfertrace
