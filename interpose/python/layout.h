// Where the elements of a strided array are.
#pragma once

#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

namespace xfertrace::python {

struct Array {
  // From its lowest byte to just past its highest, with any gaps.
  uint64_t address = 0;
  uint64_t extent = 0;
  uint64_t item_size = 0;
  uint64_t items = 1;
  // The contiguous pieces that it has when it is read row by row.
  uint64_t segments = 1;
  std::vector<uint64_t> shape{};

  // A transposed array has several segments, but no gaps.
  [[nodiscard]] bool has_gaps() const { return extent > items * item_size; }

  // What lies in an array's gaps can be another's, so such an array holds only its own whole range.
  [[nodiscard]] bool holds(uint64_t start, uint64_t bytes) const {
    if (has_gaps()) return start == address && bytes == extent;
    return start >= address && start - address + bytes <= extent;
  }
};

// An array as its library describes it.
struct Layout {
  // The address of the element whose indices are all 0.
  uint64_t first;
  uint64_t item_size;
  std::span<const int64_t> shape;
  // In bytes, one for each axis.
  std::span<const int64_t> strides;

  [[nodiscard]] uint64_t items() const {
    return std::accumulate(shape.begin(), shape.end(), uint64_t{1}, std::multiplies());
  }

  // `index` counts the elements row by row. The array must not be empty.
  [[nodiscard]] uint64_t address_of_item(uint64_t index) const {
    uint64_t address = first;
    for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) {
      address += index % shape[axis] * strides[axis];
    }
    return address;
  }

  // Returns nothing if it has no memory.
  [[nodiscard]] std::optional<Array> array() const {
    Array array{.address = first, .extent = item_size, .item_size = item_size};
    array.shape.assign(shape.begin(), shape.end());
    for (size_t axis = shape.size(); axis-- > 0;) {
      const auto length = static_cast<uint64_t>(shape[axis]);
      const auto stride = static_cast<uint64_t>(strides[axis]);
      const bool follows_on = array.segments == 1 && stride == array.items * item_size;
      if (!follows_on) array.segments *= length;
      array.items *= length;
      const uint64_t span = (length - 1) * (strides[axis] < 0 ? -stride : stride);
      array.extent += span;
      if (strides[axis] < 0) array.address -= span;
    }
    return first != 0 && array.items != 0 ? std::optional(std::move(array)) : std::nullopt;
  }
};

}  // namespace xfertrace::python
