// JAX converts arrays of 64-bit numbers to 32 bits before it uploads them, so the uploaded memory
// is a temporary. The program's own array is recognised by its shape and a few of its elements.
// Those are never recorded.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "base/safe_read.h"
#include "python/layout.h"
#include "record/known_memory.h"

namespace xfertrace::python {

class Narrowing {
 public:
  // `converted` has elements of 4 bytes.
  Narrowing(const Layout& converted, bool is_float)
      : shape_(converted.shape.begin(), converted.shape.end()), is_float_(is_float) {
    for (size_t at = 0; at < kSamples; ++at) {
      std::memcpy(&samples_[at], reinterpret_cast<const void*>(address_in(converted, at)),
                  sizeof(uint32_t));
    }
  }

  // Whether the samples differ. An array of equal elements could have come from any other such
  // array.
  [[nodiscard]] bool is_telling() const {
    return std::ranges::count(samples_, samples_.front()) != kSamples;
  }

  [[nodiscard]] bool could_be_of(const Layout& original) const {
    if (original.item_size != sizeof(uint64_t) || !std::ranges::equal(original.shape, shape_)) {
      return false;
    }
    // This may be any array of the program's. Reading managed memory would migrate it, and an array
    // can outlive its shared memory or the end of its file.
    if (!is_pageable_or_pinned(original.first)) return false;
    const auto words =
        safe_read_each<kSamples>([&](size_t at) { return address_in(original, at); });
    return words && std::ranges::equal(*words, samples_, {}, [this](uint64_t word) {
             return is_float_
                        ? std::bit_cast<uint32_t>(static_cast<float>(std::bit_cast<double>(word)))
                        : static_cast<uint32_t>(word);
           });
  }

 private:
  static constexpr size_t kSamples = 32;

  static uint64_t address_in(const Layout& layout, size_t sample) {
    return layout.address_of_item((layout.items() - 1) * sample / (kSamples - 1));
  }

  std::vector<int64_t> shape_;
  bool is_float_;
  std::array<uint32_t, kSamples> samples_{};
};

}  // namespace xfertrace::python
