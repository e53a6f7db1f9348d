// Where a block of glibc's allocator ends, judging by the header that comes before it. With another
// allocator, or a pointer into the middle of a block, the end is almost always unknown.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "origin/resident_reader.h"
#include "record/known_memory.h"

namespace xfertrace {

// How many bytes the program may use from `block` on, or 0 if no block starts there. `header` is
// the word before it. `known` holds the words from `block` on that have already been read.
inline uint64_t heap_block_bytes(ResidentReader& reader, uintptr_t block, uintptr_t header,
                                 std::span<const uintptr_t> known = {}) {
  constexpr uint64_t kWord = sizeof(uintptr_t);
  constexpr uint64_t kAlignment = 2 * kWord;
  constexpr uint64_t kPage = 4096;
  constexpr uint64_t kPreviousIsInUse = 1;
  constexpr uint64_t kIsMapped = 2;
  const auto size_in = [](uintptr_t word) -> uint64_t {
    const uint64_t size = word & ~(kWord - 1);
    return size % kAlignment == 0 && size >= kAlignment && size < uint64_t{1} << 40U ? size : 0;
  };
  const uint64_t size = size_in(header);
  if (size == 0 || block % kAlignment != 0) return 0;
  if ((header & kIsMapped) != 0) {
    return block % kPage == kAlignment && size % kPage == 0 ? size - kAlignment : 0;
  }
  // Many words look like a size, so the next block's header must agree that this one is in use.
  const uint64_t bytes = size - kWord;
  std::array<uintptr_t, 1> next{};
  if (bytes / kWord < known.size()) {
    next[0] = known[bytes / kWord];
  } else if (is_pageable_or_pinned(block + bytes)) {
    reader.read(block + bytes, next);
  }
  return size_in(next[0]) != 0 && (next[0] & kPreviousIsInUse) != 0 ? bytes : 0;
}

}  // namespace xfertrace
