// The recorder's half of `run --check`. check/allocator.cpp is the other.
#pragma once

#include "record/events.h"

namespace xfertrace {

// After a call that succeeded: records which of its copies may still be using host memory, and
// watches for the release of that memory.
void watch_pending_copies(const event::Call& call, uint64_t id, Api api);

}  // namespace xfertrace
