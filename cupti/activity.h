// From CUPTI's activity records to the trace's.
#pragma once

#include <cstdint>
#include <span>

#include "library.h"

namespace xfertrace::cupti {

// CUPTI's ids have 32 bits, which a long job uses up. Ids near in time are near in value, so the
// upper bits can be restored.
uint64_t widen_correlation(uint32_t id);

void write_activity(const Library& library, std::span<uint8_t> buffer);

}  // namespace xfertrace::cupti
