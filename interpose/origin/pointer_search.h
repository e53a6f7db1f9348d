#pragma once

#include <vector>

#include "origin/stacks.h"
#include "record/events.h"

namespace xfertrace {

// Finds where the program keeps a copy's two pointers: in its frames' registers and slots, in its
// globals, and in the objects that those point to. Only places are kept, never what else was there.
// Returns nothing if this buffer was searched before, or the stack or the process is out of budget.
std::vector<event::PointerSearch> search_pointers(const Origin& origin, const event::Copy& copy);

}  // namespace xfertrace
