#include "record/sampling.h"

#include <gtest/gtest.h>

#include <vector>

namespace xfertrace {
namespace {

// How many of the calls are in a sample, if they come in bursts with a second between those.
int64_t timed_of(int64_t bursts, int64_t calls, uint64_t spacing) {
  Sampler sampler;
  uint64_t time = kSecond;
  int64_t timed = 0;
  for (int64_t burst = 0; burst < bursts; ++burst, time += kSecond) {
    for (int64_t call = 0; call < calls; ++call) timed += sampler.admits(time += spacing) ? 1 : 0;
  }
  return timed;
}

TEST(Sampling, TimesAFixedNumberOfCallsInEachInterval) {
  constexpr uint64_t kSpacing = 40 * kMicrosecond;
  constexpr int64_t kCalls = 200 * Sampler::kInterval / kSpacing;
  EXPECT_NEAR(timed_of(1, kCalls, kSpacing), 200 * Sampler::kCalls, 15 * Sampler::kCalls);
}

TEST(Sampling, TimesEveryCallOfASlowProgram) {
  EXPECT_GT(timed_of(1, 100'000, 50 * kMillisecond), 95'000);
  EXPECT_EQ(timed_of(1, Sampler::kCalls, kMicrosecond), Sampler::kCalls);
}

TEST(Sampling, DoesNotTimeTheStartOfEveryRequest) {
  EXPECT_LT(timed_of(1000, 4000, 40 * kMicrosecond), 1000 * 4000 / 15);
}

TEST(Sampling, FallsInStepWithNoLoop) {
  constexpr uint64_t kSpacing = 400 * kMicrosecond;
  constexpr uint64_t kLoop = Sampler::kInterval / kSpacing;
  Sampler sampler;
  std::vector<int> timed(kLoop);
  for (uint64_t call = 0; call < 500 * kLoop; ++call) {
    timed[call % kLoop] += sampler.admits(kSecond + call * kSpacing) ? 1 : 0;
  }
  for (const int count : timed) ASSERT_NEAR(count, 500.0 * Sampler::kCalls / kLoop, 50);
}

}  // namespace
}  // namespace xfertrace
