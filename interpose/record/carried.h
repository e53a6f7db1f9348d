// The memory and the streams that are made outside a window. They are kept here for as long as they
// live, and written when a window opens, so the trace does not grow in between.
#pragma once

#include <cstdint>
#include <functional>

#include "record/events.h"

namespace xfertrace {

// For memory that a recorded call made, and for that of any other call.
void record_memory(const event::Memory& memory);
void carry_memory(const event::Memory& memory, const event::Call& call);
void record_release(const event::Release& release, uint64_t address);

void record_stream(const event::Stream& stream);
void forget_stream(uint32_t id);

// Writes what has been kept, and then runs `open_window` before anything more can be.
void write_carried(uint64_t start_of_gap, const std::function<void()>& open_window);

}  // namespace xfertrace
