// Finds the arrays that received uploads whose sources no variable of the user's held, as when a
// checkpoint is read straight onto the device.
//
// Those arrays are not assigned yet when the upload is inspected, and later the allocator may have
// given their memory to others. So they are looked for at the next other use of the device. A
// program has no reason to let go of an upload's memory before that.
#pragma once

#include <cstdint>
#include <span>

#include "origin/python_stack.h"

namespace xfertrace::python {

struct Upload {
  uint64_t call;
  uint32_t stack;
  uint64_t target;
  uint64_t bytes;
};

// Hooks on any thread can call these three. A `place` is of the hook's own Python frames.
void note_upload(const Upload& upload, uint64_t place);
bool are_uploads_noted();
// Returns whether find_receivers() should be called with that place's frames.
bool make_uploads_due(uint64_t place);

// The source of the upload has a name, so its receiver is not needed.
void forget_upload(uint64_t target, uint64_t call);

// The caller has the GIL. `stack` is any that has those frames.
void find_receivers(std::span<const PythonFrame> frames, uint32_t stack);

}  // namespace xfertrace::python
