#pragma once

#include <cstdint>

namespace xfertrace {

// Adds one word to a hash. It runs for every frame of every call, so it is one multiplication.
inline uint64_t mix(uint64_t hash, uint64_t value) {
  const __uint128_t product = __uint128_t{hash ^ value} * 0x9E3779B97F4A7C15U;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64U);
}

}  // namespace xfertrace
