#include "evidence/copy_history.h"

#include <gtest/gtest.h>

#include <algorithm>

namespace xfertrace {
namespace {

struct Places {
  uint64_t device = 0;
  uint64_t host = 0;
};

// An upload whose samples are all `content`, except for the first `changed` of them.
SampledCopy upload(uint64_t call, Places places, uint32_t content, size_t changed = 0) {
  const event::Copy copy{.direction = Direction::HtoD,
                         .bytes = kLeastComparedBytes,
                         .source = {.address = places.host},
                         .target = {.address = places.device}};
  Fingerprint fingerprint;
  fingerprint.samples.fill(content);
  std::fill_n(fingerprint.samples.begin(), changed, ~content);
  return {{copy, copy.source}, {.call = call, .time = call}, fingerprint};
}

uint64_t earlier_of(const CopyHistory& history, const SampledCopy& copy) {
  const SampledCopy* found = history.find_earlier(copy);
  return found != nullptr ? found->origin.call : 0;
}

TEST(CopyHistory, PrefersTheSameSamplesThenTheDeviceRangeThenTheHostAddress) {
  CopyHistory history;
  history.add(upload(1, {10, 20}, 7));
  history.add(upload(2, {11, 21}, 7, 1));
  history.add(upload(3, {12, 22}, 7, 2));
  EXPECT_EQ(earlier_of(history, upload(4, {11, 22}, 7)), 1);
  EXPECT_EQ(earlier_of(history, upload(4, {11, 22}, 7, 9)), 2);
  EXPECT_EQ(earlier_of(history, upload(4, {11, 22}, 7, 10)), 3);
  EXPECT_EQ(earlier_of(history, upload(4, {11, 22}, 7, 11)), 0);
  EXPECT_EQ(earlier_of(history, upload(4, {13, 23}, 7, 3)), 0);
}

TEST(CopyHistory, NeverGivesACopyThatBeganLater) {
  CopyHistory history;
  history.add(upload(2, {10, 20}, 7));
  EXPECT_EQ(earlier_of(history, upload(1, {10, 20}, 7)), 0);
  history.add(upload(1, {10, 20}, 7));
  EXPECT_EQ(earlier_of(history, upload(3, {10, 20}, 7)), 2);
}

TEST(CopyHistory, ForgetsOnlyTheOldestCopies) {
  constexpr uint32_t kCycle = 3000;
  CopyHistory history;
  history.add(upload(1, {10, 20}, kCycle));
  for (uint32_t step = 0; step < 3 * kCycle; ++step) {
    const SampledCopy copy = upload(2 + step, {11, 21}, step % kCycle);
    ASSERT_EQ(earlier_of(history, copy), step < kCycle ? 0 : copy.origin.call - kCycle);
    history.add(copy);
  }
  EXPECT_EQ(earlier_of(history, upload(10'000, {10, 20}, kCycle)), 0);
}

}  // namespace
}  // namespace xfertrace
