#include "opencl/mappings.h"

#include <map>
#include <mutex>

#include "opencl/operands.h"
#include "record/known_memory.h"

namespace xfertrace::opencl {
namespace {

using Cause = pb::Copy::Cause;

struct Mapping {
  event::Copy write_back;  // what the unmap may have to do
  uint64_t span;           // of host addresses
};

struct Mappings {
  std::mutex mutex;
  // Keyed by the memory object and the host address. The object is null for shared virtual memory.
  std::multimap<std::pair<uintptr_t, uintptr_t>, Mapping> live;
};

Mappings& mappings() { return ProcessLocal<Mappings>::get(); }

bool shares_host_memory(const Command& command) {
  return queue_of(command.queue).device->shares_host_memory;
}

// Without either flag the driver chooses the host memory, and does not say what kind.
HostMemory host_memory_behind(cl_mem object) {
  const cl_mem_flags flags = object_of(object).flags;
  if ((flags & CL_MEM_ALLOC_HOST_PTR) != 0) return HostMemory::PINNED;
  return (flags & CL_MEM_USE_HOST_PTR) != 0 ? HostMemory::PAGEABLE : HostMemory::NO_HOST_MEMORY;
}

bool is_fine_grained(const void* pointer) {
  const auto known = known_memory().find(address_of(pointer));
  return !known || known->kind == MemoryKind::MANAGED;
}

event::Copy download_of(const Operand& device, const auto& size, HostMemory host_memory) {
  event::Copy copy = copy_of({device.side}, {{}, HostMemory::PAGEABLE}, size);
  copy.host_memory = host_memory;
  return copy;
}

event::Copy reversed(event::Copy download) {
  std::swap(download.source, download.target);
  download.direction = Direction::HtoD;
  return download;
}

// OpenCL programs get pinned memory by mapping a CL_MEM_ALLOC_HOST_PTR buffer. The mapped range is
// registered, so that copies between it and other buffers count as pinned.
void note_if_pinned(const Mapping& mapping) {
  const event::Copy& copy = mapping.write_back;
  if (copy.host_memory != HostMemory::PINNED) return;
  known_memory().insert(copy.source.address, mapping.span,
                        {copy.target.memory, {}, MemoryKind::PINNED, Api::OpenCL});
}

// Returns the mapping, if the call succeeded.
std::optional<Mapping> map(const Command& command, event::Copy download, cl_bool blocking,
                           cl_map_flags flags, bool is_shared) {
  Mapping mapping{reversed(download), download.bytes};
  mapping.write_back.cause = Cause::UNMAP;
  mapping.write_back.needless = is_shared || flags == CL_MAP_READ;
  download.cause = Cause::MAP;
  download.needless = is_shared || (flags & CL_MAP_WRITE_INVALIDATE_REGION) != 0;
  if (!enqueue_copies(command, {&download, 1}, blocking, flags)) return std::nullopt;
  event::Side& host = mapping.write_back.source;
  if (host.address == 0) host.address = host.argument = command.invocation.result();
  return mapping;
}

void keep(cl_mem object, const std::optional<Mapping>& mapping) {
  if (!mapping) return;
  const std::lock_guard lock(mappings().mutex);
  mappings().live.emplace(std::pair(address_of(object), mapping->write_back.source.address),
                          *mapping);
  note_if_pinned(*mapping);
}

std::optional<Mapping> take(cl_mem object, uintptr_t address) {
  auto& live = mappings().live;
  const std::lock_guard lock(mappings().mutex);
  const auto taken = live.extract({address_of(object), address});
  if (!taken) return std::nullopt;
  if (taken.mapped().write_back.host_memory == HostMemory::PINNED) {
    known_memory().erase(address, taken.mapped().span);
    // The erase also removed any other mapping of the object that overlaps this one, so add those
    // back.
    for (auto other = live.lower_bound({address_of(object), 0});
         other != live.end() && other->first.first == address_of(object); ++other) {
      note_if_pinned(other->second);
    }
  }
  return taken.mapped();
}

void migrate(const Command& command, std::vector<event::Copy>& downloads,
             cl_mem_migration_flags flags) {
  for (event::Copy& copy : downloads) {
    if ((flags & CL_MIGRATE_MEM_OBJECT_HOST) == 0) copy = reversed(copy);
    copy.cause = Cause::MIGRATE;
    copy.needless =
        shares_host_memory(command) || (flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED) != 0;
  }
  enqueue_copies(command, downloads, CL_FALSE, flags);
}

event::Copy shared_download(const void* pointer, size_t bytes) {
  event::Copy copy = download_of(pointer_operand(pointer), bytes, HostMemory::NO_HOST_MEMORY);
  copy.target.address = address_of(pointer);
  return copy;
}

}  // namespace

void map_buffer(const Command& command, cl_mem buffer, cl_bool blocking, cl_map_flags flags,
                size_t offset, size_t bytes) {
  const event::Copy download =
      download_of(buffer_operand(buffer, offset), bytes, host_memory_behind(buffer));
  keep(buffer, map(command, download, blocking, flags, shares_host_memory(command)));
}

void map_image(const Command& command, cl_mem image, cl_bool blocking, cl_map_flags flags,
               const size_t* origin, const size_t* region, const size_t* pitch,
               const size_t* slice_pitch) {
  const Triple shape = image_shape(image, region);
  const event::Copy download =
      download_of(image_operand(image, origin), shape, host_memory_behind(image));
  std::optional<Mapping> mapping =
      map(command, download, blocking, flags, shares_host_memory(command));
  if (mapping && pitch != nullptr) {
    const uint64_t slices = slice_pitch != nullptr ? *slice_pitch * (shape[2] - 1) : 0;
    mapping->span = slices + *pitch * (shape[1] - 1) + shape[0];
  }
  keep(image, mapping);
}

void map_shared(const Command& command, cl_bool blocking, cl_map_flags flags, void* pointer,
                size_t bytes) {
  const bool is_shared = shares_host_memory(command) || is_fine_grained(pointer);
  keep(nullptr, map(command, shared_download(pointer, bytes), blocking, flags, is_shared));
}

void unmap_object(const Command& command, cl_mem object, void* pointer) {
  const std::optional<Mapping> mapping = take(object, address_of(pointer));
  std::span<const event::Copy> copies;
  if (mapping) copies = {&mapping->write_back, 1};
  if (!enqueue_copies(command, copies, CL_FALSE)) keep(object, mapping);
}

void unmap_shared(const Command& command, void* pointer) {
  unmap_object(command, nullptr, pointer);
}

void forget_mappings(cl_mem object) {
  auto& live = mappings().live;
  const std::lock_guard lock(mappings().mutex);
  for (auto entry = live.lower_bound({address_of(object), 0});
       object != nullptr && entry != live.end() && entry->first.first == address_of(object);
       entry = live.erase(entry)) {
    if (entry->second.write_back.host_memory != HostMemory::PINNED) continue;
    known_memory().erase(entry->first.second, entry->second.span);
  }
}

void migrate_objects(const Command& command, cl_uint count, const cl_mem* objects,
                     cl_mem_migration_flags flags) {
  std::vector<event::Copy> downloads;
  for (cl_uint i = 0; objects != nullptr && i < count; ++i) {
    downloads.push_back(download_of(buffer_operand(objects[i]), object_of(objects[i]).bytes,
                                    host_memory_behind(objects[i])));
  }
  migrate(command, downloads, flags);
}

void migrate_shared(const Command& command, cl_uint count, const void** pointers,
                    const size_t* sizes, cl_mem_migration_flags flags) {
  std::vector<event::Copy> downloads;
  for (cl_uint i = 0; pointers != nullptr && i < count; ++i) {
    const auto whole = known_memory().find_range(address_of(pointers[i]));
    if (sizes != nullptr && sizes[i] != 0) {
      downloads.push_back(shared_download(pointers[i], sizes[i]));
    } else if (whole) {
      downloads.push_back(
          shared_download(reinterpret_cast<void*>(whole->start), whole->end - whole->start));
    }
  }
  migrate(command, downloads, flags);
}

void migrate_usm(const Command& command, const void* pointer, size_t bytes,
                 cl_mem_migration_flags flags) {
  // Host and device allocations stay where they are, so the command only orders work.
  const auto known = known_memory().find(address_of(pointer));
  if (known && known->kind != MemoryKind::MANAGED) {
    enqueue(command, {.kind = CallKind::ORDER});
    return;
  }
  std::vector downloads{shared_download(pointer, bytes)};
  migrate(command, downloads, flags);
}

}  // namespace xfertrace::opencl
