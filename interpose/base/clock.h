#pragma once

#include <cstdint>
#include <ctime>

namespace xfertrace {

inline constexpr uint64_t kMicrosecond = 1'000;
inline constexpr uint64_t kMillisecond = 1'000'000;
inline constexpr uint64_t kSecond = 1'000'000'000;

inline uint64_t nanoseconds(const timespec& time) {
  return static_cast<uint64_t>(time.tv_sec) * kSecond + static_cast<uint64_t>(time.tv_nsec);
}

inline uint64_t read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return nanoseconds(time);
}

// The trace's clock. CLOCK_MONOTONIC_RAW would cost a system call on kernels before 5.3.
inline uint64_t now() { return read_clock(CLOCK_MONOTONIC); }

}  // namespace xfertrace
