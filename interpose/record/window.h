// Whether calls are being recorded.
#pragma once

#include <atomic>
#include <cstdint>

namespace xfertrace {

// How much is being recorded. Each hook has a least level, below which its calls go straight to the
// driver.
enum class Level : uint8_t {
  // Outside a window: only what later calls depend on, such as allocations, is kept, in memory.
  kState,
  // Also copies and waits.
  kCopies,
  // Also launches, fills and the calls that only order work.
  kAll,
};

inline constinit std::atomic<Level> recording_level{Level::kAll};

inline bool is_window_open() {
  return recording_level.load(std::memory_order_relaxed) != Level::kState;
}

}  // namespace xfertrace
