// Finds the temporaries that NumPy and PyTorch pack or convert an array into. They do that in loops
// of their own, which cannot be hooked. But the temporary is allocated just before the loop, in the
// same Python call as the upload. After a download, the loop ends just before the temporary is
// freed.
#pragma once

#include <cstdint>
#include <optional>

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

struct UsedTemporary {
  // The range of the program's own array. It is empty if that array was not seen.
  uint64_t address = 0;
  uint64_t extent = 0;
};

// Returns nothing unless the memory seems to be a temporary of the current Python call. The copy's
// staging is recorded once that call has also freed it.
std::optional<UsedTemporary> use_temporary(uint64_t address, const event::Call& call, uint64_t id);

}  // namespace xfertrace::staging
