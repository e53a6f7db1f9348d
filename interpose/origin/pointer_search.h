#pragma once

#include <vector>

#include "origin/stacks.h"
#include "record/events.h"

namespace xfertrace {

// False while the process is out of budget.
bool has_time_to_search();

// Finds where the program keeps each wanted `value`: in its frames' registers and slots, in its
// globals, and in the objects that those point to. Only places are kept, never what else was there.
std::vector<event::PointerSearch> search_pointers(const Origin& origin,
                                                  std::vector<event::PointerSearch> wanted);

}  // namespace xfertrace
