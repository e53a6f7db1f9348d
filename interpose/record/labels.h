// The names that the program gave its memory through include/xfertrace.h, or else through Kokkos.
#pragma once

#include <cstdint>

#include "record/events.h"

namespace xfertrace {

// Returns the string id of the label on one side of a copy, or 0 if it has none.
uint32_t label_of(const event::Side& side);

void forget_labels(uint64_t address, uint64_t bytes);

// Called in the child after a fork. The child has a copy of its parent's memory, so unlike other
// state, the labels of xfertrace_label remain valid there.
void inherit_labels();

}  // namespace xfertrace
