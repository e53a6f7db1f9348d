// Reads where a Python array's memory is. It asks only the C code of types that are known to answer
// without side effects, so no property, subclass hook or mode of the program's is run.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "python/api.h"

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

enum class ArrayKind : uint8_t { kNone, kBuffer, kTensor };

// What the objects of a type are: NumPy's or the standard library's buffers, or PyTorch's tensors.
ArrayKind array_kind_of(Object type);

// Make one for each batch of reads. It switches off PyTorch's `__torch_function__` while it exists.
class ArrayReader {
 public:
  ArrayReader() = default;
  ArrayReader(const ArrayReader&) = delete;
  ArrayReader& operator=(const ArrayReader&) = delete;
  ~ArrayReader();

  // Returns nothing for an array without plain memory, such as an empty or a sparse one.
  std::optional<Array> read(Object object, ArrayKind kind);
  // Returns only the array's `address`, or 0. For a tensor, that takes a fifth of the time.
  uint64_t address_of_array(Object object, ArrayKind kind);

  // Returns a name such as "float32", or nothing. The object must have been read.
  static std::string dtype_of(Object object, ArrayKind kind);

 private:
  bool may_read_tensors();

  std::optional<bool> may_read_tensors_;
  std::optional<Owned> torch_guard_;
};

}  // namespace xfertrace::python
