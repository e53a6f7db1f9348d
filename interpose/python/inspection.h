// Looks at the Python objects behind a copy.
//
// A hook cannot do that. Its thread has usually released the GIL, and taking it there could stall
// the copy or deadlock with the framework's own locks. So the hook asks for a pending call, which
// Python makes as soon as the framework's function has returned, and before its result is assigned.
// Python makes such calls only on its main thread, so other threads' copies are not inspected.
#pragma once

#include <cstdint>
#include <span>

#include "origin/python_stack.h"

namespace xfertrace::python {

struct InspectionRequest {
  uint64_t call = 0;
  uint32_t stack = 0;
  // The program's own memory on each side. An address of 0 is not looked for.
  uint64_t host = 0;
  uint64_t host_bytes = 0;
  uint64_t device = 0;
  uint64_t device_bytes = 0;
  // The innermost frame's call made a temporary, so its argument should be watched from now on.
  bool watches_argument = false;
};

void request_inspection(const InspectionRequest& request, std::span<const PythonFrame> frames);

}  // namespace xfertrace::python
