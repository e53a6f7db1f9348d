// Sees the array that a Python call is given, as in `x[:, ::2].cuda()`. Such a view is gone by the
// time that the copy is inspected. This uses `sys.monitoring`, which is new in Python 3.12, and
// only in the functions that have uploaded a temporary.
#pragma once

#include <optional>

#include "origin/python_stack.h"
#include "python/arrays.h"

namespace xfertrace::python {

// From now on, notes the first argument of the call at the frame's instruction, and of each call in
// its function that packs, converts or pins an array. For a method, that is its object. The caller
// has the GIL. The first use runs the program's audit hooks, and if a signal interrupts one, this
// returns false with that exception set.
[[nodiscard]] bool watch_argument(const PythonFrame& frame);

// Whether the frame is of `cupy.asarray` or its like.
bool is_cupys_constructor(const PythonFrame& frame);

// What a call does to its argument, as far as its function's name tells.
enum class Effect : uint8_t { kUnknown, kPacksOrConverts, kPins };

struct Argument {
  Array array;
  Effect effect = Effect::kUnknown;
  // The call's code object, and its offset in that.
  uintptr_t code = 0;
  uint32_t instruction = 0;
  // When the call began.
  uint64_t time = 0;
};

// Whether a call can have been given the result of an earlier one, in the same expression.
bool follows(uintptr_t code, uint32_t instruction, const auto& earlier) {
  // This leaves room for a method call with a few arguments.
  constexpr uint32_t kMostBytesOfCode = 192;
  return code == earlier.code && instruction > earlier.instruction &&
         instruction - earlier.instruction <= kMostBytesOfCode;
}

// Returns what was noted for the call that this thread's innermost frame is making, if that was an
// array. It needs no GIL.
std::optional<Argument> watched_argument(const PythonFrame& frame);

// Returns the argument that was last noted for a `pin_memory()` on this thread.
std::optional<Argument> last_pinned_argument();

// When the function that last packed, converted or pinned an array on this thread made its next
// call.
uint64_t end_of_last_preparation();

}  // namespace xfertrace::python
