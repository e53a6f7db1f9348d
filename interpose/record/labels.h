// The names that the program gave its memory through include/xfertrace.h.
#pragma once

#include <cstdint>

#include "record/events.h"

namespace xfertrace {

// A string id, or 0.
uint32_t label_of(const event::Side& side);

void forget_labels(uint64_t address, uint64_t bytes);

// For the child's handler of a fork. The child has its parent's memory, so it keeps the labels.
void inherit_labels();

}  // namespace xfertrace
