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

#include "python/layout.h"

namespace xfertrace::python {

class Narrowing {
 public:
  // `converted` has elements of 4 bytes.
  Narrowing(const Layout& converted, bool is_float)
      : shape_(converted.shape.begin(), converted.shape.end()), is_float_(is_float) {
    for (size_t at = 0; at < kSamples; ++at) samples_[at] = sample_of<uint32_t>(converted, at);
  }

  // An array of equal elements could have come from any other such array.
  [[nodiscard]] bool is_telling() const {
    return std::ranges::count(samples_, samples_.front()) != kSamples;
  }

  [[nodiscard]] bool could_be_of(const Layout& original) const {
    if (original.item_size != sizeof(uint64_t) || !std::ranges::equal(original.shape, shape_)) {
      return false;
    }
    for (size_t at = 0; at < kSamples; ++at) {
      const uint32_t narrowed =
          is_float_ ? std::bit_cast<uint32_t>(static_cast<float>(sample_of<double>(original, at)))
                    : static_cast<uint32_t>(sample_of<uint64_t>(original, at));
      if (narrowed != samples_[at]) return false;
    }
    return true;
  }

 private:
  static constexpr size_t kSamples = 32;

  template <class Item>
  static Item sample_of(const Layout& layout, size_t at) {
    const uint64_t address = layout.address_of_item((layout.items() - 1) * at / (kSamples - 1));
    Item item{};
    std::memcpy(&item, reinterpret_cast<const void*>(address), sizeof item);
    return item;
  }

  std::vector<int64_t> shape_;
  bool is_float_;
  std::array<uint32_t, kSamples> samples_{};
};

}  // namespace xfertrace::python
