// Records are rows of 64-bit numbers, which this folder handles without knowing what they mean.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

namespace xfertrace {

using Words = std::span<const int64_t>;

template <class Record>
concept Plain = std::is_trivially_copyable_v<Record> && sizeof(Record) % sizeof(int64_t) == 0;

template <Plain Record>
inline constexpr size_t kWordsIn = sizeof(Record) / sizeof(int64_t);

template <Plain Record>
std::span<const int64_t, kWordsIn<Record>> words_of(const Record& record) {
  return std::span<const int64_t, kWordsIn<Record>>(reinterpret_cast<const int64_t*>(&record),
                                                    kWordsIn<Record>);
}

template <Plain Record>
const Record& record_at(const int64_t* words) {
  return *reinterpret_cast<const Record*>(words);
}

// Compares two records by their first `count` words.
inline int compare_words(const int64_t* a, const int64_t* b, size_t count) {
  for (size_t index = 0; index < count; ++index) {
    if (a[index] != b[index]) return a[index] < b[index] ? -1 : 1;
  }
  return 0;
}

// memcmp would be slower: it is a call, and its wide loads stall on words that were just stored one
// by one.
template <Plain Record>
bool are_same(const Record& a, const Record& b) {
  int64_t differences = 0;
#pragma GCC unroll 32
  for (size_t index = 0; index < kWordsIn<Record>; ++index) {
    differences |= words_of(a)[index] ^ words_of(b)[index];
  }
  return differences == 0;
}

struct HashOfWords {
  template <class Range>
  size_t operator()(const Range& words) const {
    // Each product is independent of the others, so that the processor makes them side by side.
    uint64_t hash = 0;
    for (const int64_t word : words) {
      const auto product = static_cast<__uint128_t>(word) * 0x9E3779B97F4A7C15U;
      hash = std::rotl(hash, 7) + static_cast<uint64_t>(product ^ (product >> 64U));
    }
    return hash;
  }
};

// For tables whose size is a power of two: its low bits depend on all of the record's.
template <Plain Record>
uint64_t hash_of(const Record& record) {
  uint64_t sum = 0;
  uint64_t factor = 0x9E3779B97F4A7C15U;
#pragma GCC unroll 32
  for (const int64_t word : words_of(record)) {
    sum += word * factor;
    factor *= 0xD1342543DE82EF95U;
  }
  const auto product = static_cast<__uint128_t>(sum) * 0x9E3779B97F4A7C15U;
  return static_cast<uint64_t>(product ^ (product >> 64U));
}

}  // namespace xfertrace
