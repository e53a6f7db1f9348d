// CUDA arrays: device memory with an opaque layout, known by handle.
#pragma once

#include <cuda.h>

#include "loader/invocation.h"
#include "record/events.h"

namespace xfertrace::cuda {

event::Side array_side(CUarray array, const Triple& origin);

// Returns the bytes in one element, or 0 for a format whose elements have no fixed whole size.
uint64_t element_size(CUarray array);

void create_array(Invocation& invocation, CUarray* array, const void* descriptor);
void destroy_array(Invocation& invocation, CUarray array);
void get_array_level(Invocation& invocation, CUarray* level, CUmipmappedArray whole,
                     unsigned index);

}  // namespace xfertrace::cuda
