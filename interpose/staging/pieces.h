#pragma once

#include <cstdint>

#include "record/events.h"
#include "record/known_memory.h"
#include "record/labels.h"

namespace xfertrace::staging {

// Smaller host copies and allocations are not followed. At this size, looking at one takes about a
// hundredth of the time that it takes to copy it.
inline constexpr size_t kLeastBytes = size_t{64} << 10U;

// Says in a record where the program's own array is.
inline void set_array(event::Staging& staging, uint64_t address, uint64_t segments) {
  const std::optional<KnownMemory> known = known_memory().find(address);
  staging.address = address;
  staging.memory = known ? known->id : 0;
  staging.host_memory = known ? host_memory_of(known->kind) : HostMemory::PAGEABLE;
  staging.segments = segments;
  staging.label = label_of({.address = address, .argument = address});
}

}  // namespace xfertrace::staging
