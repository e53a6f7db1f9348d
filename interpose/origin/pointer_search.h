#pragma once

#include <vector>

#include "origin/stacks.h"
#include "record/events.h"

namespace xfertrace {

// Returns false while the time budget for pointer searches is used up.
bool has_time_to_search();

// Finds where the program keeps each wanted `value`: in the registers and stack slots of its
// frames, in its globals, and in the objects that those point to. The viewer turns these locations
// into variable names with the program's DWARF. Only locations are recorded, never other data that
// was read.
std::vector<event::PointerSearch> search_pointers(const Origin& origin,
                                                  std::vector<event::PointerSearch> wanted);

}  // namespace xfertrace
