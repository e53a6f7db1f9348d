// The names that the program gave its memory through include/xfertrace.h.
#pragma once

#include <cstdint>

#include "record/events.h"

namespace xfertrace {

// A string id, or 0.
uint32_t label_of(const event::Side& side);

void forget_labels(uint64_t address, uint64_t bytes);

}  // namespace xfertrace
