#include "base/range_map.h"

#include <gtest/gtest.h>

#include <random>
#include <thread>

namespace xfertrace {
namespace {

TEST(RangeMap, AgreesWithAByteByByteModel) {
  constexpr uintptr_t kSpace = 4000;
  RangeMap<uint64_t> map;
  std::vector<uint64_t> model(kSpace + 20);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): failures must repeat.
  for (uint64_t value = 1; value < 3000; ++value) {
    const uintptr_t start = random() % kSpace;
    const size_t bytes = 1 + random() % 12;
    for (size_t i = start; i < start + bytes; ++i) {
      std::replace(model.begin(), model.end(), uint64_t{model[i]}, uint64_t{0});
    }
    if (random() % 4 == 0) {
      map.erase(start, bytes);
    } else {
      map.insert(start, bytes, value);
      std::fill_n(&model[start], bytes, value);
    }
    for (uintptr_t address = value % 7; address < model.size(); address += 7) {
      ASSERT_EQ(map.find(address).value_or(0), model[address]) << value << " " << address;
    }
  }
}

TEST(RangeMap, ReadersAlwaysFindARangeThatStays) {
  RangeMap<uint64_t> map;
  map.insert(1'000'000, 10, 7);
  std::atomic<bool> is_done = false;
  const std::jthread writer([&] {
    for (int round = 0; round < 20; ++round) {
      for (uintptr_t start = 1000; start > 0; --start) map.insert(start, 1, start);
      map.erase(0, 2000);
    }
    is_done = true;
  });
  do {
    ASSERT_EQ(map.find(1'000'005), 7);
  } while (!is_done);
}

}  // namespace
}  // namespace xfertrace
