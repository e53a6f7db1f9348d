#include "opencl/device_clock.h"

#include <gtest/gtest.h>

namespace xfertrace::opencl {
namespace {

// A command that was queued `lead` into a call of 10 microseconds.
int64_t error_after(DeviceClock& clock, uint64_t true_offset, uint64_t lead) {
  const uint64_t lowest = true_offset - lead;
  return static_cast<int64_t>(clock.offset_within(lowest, lowest + 10'000) - true_offset);
}

TEST(DeviceClock, KeepsTheTightestBoundOfADeviceClockThatIsAhead) {
  DeviceClock clock;
  const uint64_t offset = 0 - uint64_t{1'700'000'000'000'000'000};
  EXPECT_EQ(error_after(clock, offset, 9000), -9000);
  EXPECT_EQ(error_after(clock, offset, 200), -200);
  EXPECT_EQ(error_after(clock, offset, 5000), -200);
}

TEST(DeviceClock, FollowsDriftAndStepsInBothDirections) {
  DeviceClock clock;
  uint64_t offset = 5'000'000;
  for (const int64_t change : {100, -100, 1'000'000'000, -2'000'000'000}) {
    for (int command = 0; command < 500; ++command) {
      offset += change;
      EXPECT_LE(std::abs(error_after(clock, offset, 1000)), 10'000);
    }
  }
}

}  // namespace
}  // namespace xfertrace::opencl
