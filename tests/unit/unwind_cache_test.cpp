#include "origin/unwind_cache.h"

#include <gtest/gtest.h>

#include <map>
#include <memory>
#include <random>

namespace xfertrace {
namespace {

using Stack = std::array<uintptr_t, 24>;

// As in a real stack, each word says where the next one is.
std::vector<StackWord> walk(const Stack& stack) {
  std::vector<StackWord> words;
  for (size_t at = 0; at < stack.size(); at += 1 + 2 * stack[at]) {
    words.push_back({&stack[at], stack[at]});
  }
  return words;
}

TEST(UnwindCache, NeverTakesOneStackForAnother) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  const auto known = std::make_unique<UnwindCache>();
  std::map<std::vector<uintptr_t>, uint64_t> signatures;
  Stack stack{};
  int recognised = 0;
  for (int i = 0; i < 200'000; ++i) {
    stack[random() % stack.size()] = random() % 4;
    const std::vector<StackWord> words = walk(stack);
    std::vector<uintptr_t> values;
    values.reserve(words.size());
    for (const StackWord& word : words) values.push_back(word.value);
    const uint64_t signature = signatures.try_emplace(values, signatures.size() + 1).first->second;

    UnwindCache::Position position{7};
    if (const uint64_t found = known->find(position)) {
      ASSERT_EQ(found, signature);
      ++recognised;
    } else {
      known->add(position, words, signature);
    }
  }
  EXPECT_GT(signatures.size(), 10'000U);
  EXPECT_GT(recognised, 50'000);
}

}  // namespace
}  // namespace xfertrace
