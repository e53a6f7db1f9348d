// Reads where a Python array's memory is. It asks only the C code of types that are known to answer
// without side effects, so no property, subclass hook or mode of the program's is run.
#pragma once

#include <optional>
#include <string>

#include "python/api.h"
#include "python/layout.h"
#include "python/narrowing.h"

namespace xfertrace::python {

// Buffers are NumPy's or the standard library's, and tensors are PyTorch's.
enum class ArrayKind : uint8_t { kNone, kBuffer, kTensor, kCupy, kJax };

// An array of JAX's would wait for its content before it told its address. So the address of the
// object itself stands in for that, with this size.
inline constexpr uint64_t kBytesOfJaxArray = 1;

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

  static bool is_original_of(const Narrowing& narrowing, Object object, ArrayKind kind);

  // Returns a name such as "float32", or nothing. The object must have been read.
  static std::string dtype_of(Object object, ArrayKind kind);

 private:
  bool may_read_tensors();

  std::optional<bool> may_read_tensors_;
  std::optional<Owned> torch_guard_;
};

}  // namespace xfertrace::python
