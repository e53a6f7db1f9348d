#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

namespace xfertrace::opencl {

// Estimates the offset from a device's event clock to the trace's clock. Drivers use different
// clocks, and PoCL has no working call that reads its own, so the commands themselves are used.
// Each command was queued during its API call, and ended before the recorder saw it complete, which
// gives a lower and an upper bound on the offset. Moving the estimate only as far as each command's
// bounds demand follows both drift and sudden steps.
class DeviceClock {
 public:
  // Clamps the offset to the bounds and returns it. Each is a host time minus a device time, modulo
  // 2^64.
  uint64_t offset_within(uint64_t lowest, uint64_t highest) {
    const uint64_t known = offset_.load(std::memory_order_relaxed);
    const int64_t width = std::max<int64_t>(static_cast<int64_t>(highest - lowest), 0);
    const int64_t above = known != 0 ? static_cast<int64_t>(known - lowest) : 0;
    const uint64_t offset = lowest + std::clamp<int64_t>(above, 0, width);
    if (offset != known) offset_.store(offset, std::memory_order_relaxed);
    return offset;
  }

  [[nodiscard]] uint64_t offset() const { return offset_.load(std::memory_order_relaxed); }

 private:
  std::atomic<uint64_t> offset_{0};
};

}  // namespace xfertrace::opencl
