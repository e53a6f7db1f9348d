// Converts CUPTI's activity records to the trace's `DeviceWork` records.
#pragma once

#include <cstdint>
#include <span>

#include "library.h"

namespace xfertrace::cupti {

// Extends a correlation id to 64 bits. CUPTI's have 32, which wrap around in a long job. Ids that
// are close in time are close in value, so the upper bits can be restored from a recent id.
uint64_t widen_correlation(uint32_t id);

void write_activity(const Library& library, std::span<uint8_t> buffer);

}  // namespace xfertrace::cupti
