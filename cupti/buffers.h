// A pool of the buffers that CUPTI fills. CUPTI asks for a buffer, and clears it, in the middle of
// one of the program's calls. Page faults on fresh memory would add most of a millisecond to that
// call, so buffers are kept ready with their pages already mapped.
#pragma once

#include <cstddef>
#include <cstdint>

namespace xfertrace::cupti {

inline constexpr size_t kBufferSize = size_t{256} << 10U;

// Makes sure that a buffer is ready. Call it outside the timed part of a call.
void prepare_spare_buffer();

// Null if there is no memory.
uint8_t* take_buffer();
void return_buffer(uint8_t* buffer);

}  // namespace xfertrace::cupti
