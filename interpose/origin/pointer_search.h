#pragma once

#include <vector>

#include "origin/stacks.h"
#include "record/events.h"

namespace xfertrace {

// Takes one search from the process's quota, for `stack`, which this thread captured last. Returns
// false if none is left.
bool may_search(const KnownStack& stack);

// Finds where the program keeps each wanted `value`: in the registers and stack slots of its
// frames, in its globals, and in the objects that those lead to. The viewer turns these locations
// into variable names with the program's DWARF. Only locations are recorded, never other data that
// was read.
std::vector<event::PointerSearch> search_pointers(const Origin& origin,
                                                  std::vector<event::PointerSearch> wanted);

}  // namespace xfertrace
