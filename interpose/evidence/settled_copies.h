// Finds the moment at which a copy's host memory holds what the copy moves, and has it compared
// then. Stale data would look like a repeat, so a copy that has no such moment is not compared.
#pragma once

#include "record/events.h"

namespace xfertrace {

// Call this after each call that has succeeded. It compares the call's own copy, or the downloads
// that the call has waited for.
void compare_settled_copies(const event::Call& call, const event::Return& result, Api api);

}  // namespace xfertrace
