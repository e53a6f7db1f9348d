// Finds the temporaries that NumPy and PyTorch pack or convert an array into. They do that in loops
// of their own, which cannot be hooked. But the temporary is allocated just before the loop, in the
// same Python call as the upload. After a download, the loop ends just before the temporary is
// freed.
#pragma once

#include <cstdint>
#include <optional>

#include "origin/python_stack.h"
#include "record/events.h"

namespace xfertrace::staging {

// Whether this thread's allocations are followed, and whether `address` is one that may be a
// temporary. They allocate nothing.
bool follows_allocations();
bool may_be_temporary(uint64_t address);

void note_allocation(uint64_t address, uint64_t bytes, uint64_t start);
// The `free` of such an address, which began at `start` and has just ended.
void note_release(uint64_t address, uint64_t start);

// These two go around each GPU call of a Python program, whose time is no part of any staging.
void begin_gpu_call();
void end_gpu_call(CallKind kind);

struct Span {
  uint64_t start;
  uint64_t end;
};

// JAX converts all arrays of a call before it uploads any, in Python code of its own. If it made
// this memory during the same call of the program's, this returns when, and forgets the memory.
std::optional<Span> take_conversion_by_jax(uint64_t address, uint64_t bytes);

struct UsedTemporary {
  // The range of the program's own array. It is empty if that array was not seen.
  uint64_t address = 0;
  uint64_t extent = 0;
};

// Returns nothing unless the memory seems to be a temporary of the current Python call. The copy's
// staging is recorded once that call has also freed it.
std::optional<UsedTemporary> use_temporary(uint64_t address, const event::Call& call, uint64_t id);

// CuPy fills a pinned buffer from the array that it is given, and not always with a `memcpy` that
// is followed. For an upload from pinned memory, this records that staging if the array was seen.
std::optional<UsedTemporary> use_buffer_of_cupy(const event::Call& call, uint64_t id,
                                                const PythonFrame& frame);

}  // namespace xfertrace::staging
