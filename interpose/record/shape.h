// Works out a copy's direction, its kind of host memory, and its layout in memory.
#pragma once

#include <cstdint>

#include "record/events.h"

namespace xfertrace {

// One side of a copy, and the kind of memory there: NO_HOST_MEMORY for a device's.
struct Operand {
  event::Side side;
  HostMemory kind{};
};

event::Copy copy_of(const Operand& source, const Operand& target, uint64_t bytes);

// `shape` is the width in bytes, the height and the depth.
event::Copy copy_of(const Operand& source, const Operand& target, const Triple& shape);

// Sets the pitches of a side in linear memory, and advances its address by `origin`, to the first
// byte that is copied.
event::Side with_layout(event::Side side, const Triple& origin, uint64_t pitch,
                        uint64_t slice_pitch);

// Returns the number of contiguous pieces on the more fragmented side of a copy. The viewer has the
// same rule, in viewer/native/tables/request.h.
uint64_t segments(const event::Copy& copy);

}  // namespace xfertrace
