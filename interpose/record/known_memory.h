#pragma once

#include <cstdint>
#include <optional>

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

// Returns the id of the pinned block that has the address, or 0. It allocates nothing.
inline uint64_t pinned_block_at(uint64_t address) {
  const auto* all = ProcessLocal<RangeMap<KnownMemory>>::find();
  const std::optional<KnownMemory> known = all != nullptr ? all->find(address) : std::nullopt;
  return known && host_memory_of(known->kind) == HostMemory::PINNED ? known->id : 0;
}

// Whether the address is in memory that is neither a device's nor managed.
inline bool is_pageable_or_pinned(uint64_t address) {
  const std::optional<KnownMemory> known = known_memory().find(address);
  return !known || host_memory_of(known->kind) == HostMemory::PINNED;
}

}  // namespace xfertrace
