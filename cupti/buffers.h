// The buffers that CUPTI fills. It asks for one, and clears it, in the middle of a call of the
// program's. Fresh pages would add most of a millisecond to that copy, so touched ones are kept
// ready.
#pragma once

#include <cstddef>
#include <cstdint>

namespace xfertrace::cupti {

inline constexpr size_t kBufferSize = size_t{256} << 10U;

// For use between calls.
void prepare_spare_buffer();

// Null if there is no memory.
uint8_t* take_buffer();
void return_buffer(uint8_t* buffer);

}  // namespace xfertrace::cupti
