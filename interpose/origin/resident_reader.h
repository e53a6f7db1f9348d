#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstdint>
#include <memory_resource>
#include <span>
#include <unordered_map>

#include "base/safe_read.h"

namespace xfertrace {

// Reads only pages that are in memory. To read another could bring in megabytes of a mapped file,
// or would take away a fault that a later copy should have. It remembers each page's state, so it
// is meant for one search.
class ResidentReader {
 public:
  ResidentReader() = default;
  explicit ResidentReader(std::pmr::memory_resource* arena) : pages_(arena) {}

  // Returns the words up to the first page that cannot be read.
  std::span<uintptr_t> read(uintptr_t address, std::span<uintptr_t> into) {
    uintptr_t end = address & ~(kPage - 1);
    while (end < address + into.size_bytes() && is_resident(end)) end += kPage;
    if (end <= address) return {};
    const size_t words = std::min(into.size(), (end - address) / sizeof(uintptr_t));
    return safe_read(address, into.first(words));
  }

 private:
  static constexpr uintptr_t kPage = 4096;

  bool is_resident(uintptr_t page) {
    const auto [known, is_new] = pages_.try_emplace(page);
    if (!is_new) return known->second;
    unsigned char state = 0;
    return known->second =
               mincore(reinterpret_cast<void*>(page), kPage, &state) == 0 && (state & 1U) != 0;
  }

  std::pmr::unordered_map<uintptr_t, bool> pages_;
};

}  // namespace xfertrace
