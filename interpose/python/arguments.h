// Sees the array that a Python call is given, as in `x[:, ::2].cuda()`. Such a view is gone by the
// time that the copy is inspected. This uses `sys.monitoring`, which is new in Python 3.12, and
// only on the instructions whose calls have made a temporary.
#pragma once

#include <optional>

#include "origin/python_stack.h"
#include "python/arrays.h"

namespace xfertrace::python {

// From now on, notes the first argument of the call at the frame's instruction. For a method, that
// is its object. The caller has the GIL. The first use runs the program's audit hooks, and if a
// signal interrupts one, this returns false with that exception set.
[[nodiscard]] bool watch_argument(const PythonFrame& frame);

// Whether the frame is of `cupy.asarray` or its like.
bool is_cupys_constructor(const PythonFrame& frame);

struct Argument {
  Array array;
  // The call is of a method `to`, which can only move or convert its object.
  bool is_of_to;
  // When the call began.
  uint64_t time;
};

// Returns what was noted for the call that this thread's innermost frame is making, if that was an
// array. It needs no GIL.
std::optional<Argument> watched_argument(const PythonFrame& frame);

}  // namespace xfertrace::python
