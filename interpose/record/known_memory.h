#pragma once

#include <cstdint>

#include "base/locals.h"
#include "base/range_map.h"
#include "record/events.h"

namespace xfertrace {

struct KnownMemory {
  uint64_t id;
  DeviceId device;
  MemoryKind kind;
  Api api;
};

// Every address range that a GPU API allocated or pinned. Asking the driver instead would cost as
// much as a small copy.
inline RangeMap<KnownMemory>& known_memory() { return ProcessLocal<RangeMap<KnownMemory>>::get(); }

// Returns NO_HOST_MEMORY for memory on a device.
inline HostMemory host_memory_of(MemoryKind kind) {
  if (kind == MemoryKind::PINNED || kind == MemoryKind::REGISTERED) return HostMemory::PINNED;
  return kind == MemoryKind::MANAGED ? HostMemory::MANAGED : HostMemory::NO_HOST_MEMORY;
}

}  // namespace xfertrace
