#pragma once

#include <cstdint>
#include <cstdlib>
#include <random>
#include <span>
#include <vector>

// Fills memory with words that depend on the seed, and on the environment's NOISE.
inline void fill_with_noise(std::span<uint64_t> words, uint64_t seed) {
  const char* variant = std::getenv("NOISE");
  std::mt19937_64 generator(seed + (variant != nullptr ? std::strtoull(variant, nullptr, 10) : 0));
  for (uint64_t& word : words) word = generator();
}

inline std::vector<uint64_t> noise(size_t words, uint64_t seed) {
  std::vector<uint64_t> made(words);
  fill_with_noise(made, seed);
  return made;
}
