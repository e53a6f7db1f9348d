#include "cuda/memory.h"

#include <array>

#include "cuda/cuda_call.h"
#include "cuda/devices.h"
#include "cuda/driver.h"
#include "cuda/newer_calls.h"
#include "device_times.h"
#include "record/names.h"
#include "record/writer.h"

namespace xfertrace::cuda {
namespace {

event::Call request(event::Call call, uint64_t bytes, uint64_t flags = 0, uint64_t address = 0) {
  call.bytes = bytes;
  call.flags = flags;
  call.address = address;
  return call;
}

void remember(CudaCall& made, MemoryKind kind, uintptr_t address, size_t bytes, DeviceId device) {
  if (address == 0) return;
  const uint64_t id = made.define({kind, address, bytes, device.id});
  known_memory().insert(address, bytes, {id, device, kind, Api::CUDA});
}

// Makes a call that frees memory. The ranges are erased before the call, and put back if it fails,
// because as soon as the driver has freed an address it may give it to another thread.
void forget(Invocation& invocation, const event::Call& call) {
  const auto erased = known_memory().erase(call.address, std::max<uint64_t>(call.bytes, 1));
  CudaCall made(invocation, call);
  for (const auto& range : erased) {
    if (made.succeeded()) {
      made.release(range.value.id, range.start, range.end - range.start);
    } else {
      known_memory().insert(range.start, range.end - range.start, range.value);
    }
  }
}

void forget_destroyed_memory(CudaCall& made) {
  for (const auto& range : known_memory().all()) {
    if (range.value.api != Api::CUDA || ask_driver_about(range.start)) continue;
    known_memory().erase(range.start);
    made.release(range.value.id, range.start, range.end - range.start);
  }
}

}  // namespace

std::optional<KnownMemory> ask_driver_about(CUdeviceptr address) {
  unsigned type = 0;
  unsigned is_managed = 0;
  CUdevice ordinal = -1;
  std::array attributes = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                           CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  std::array<void*, attributes.size()> values = {&type, &is_managed, &ordinal};
  const CUresult result =
      driver::pointer_attributes(attributes.size(), attributes.data(), values.data(), address);
  if (result != CUDA_SUCCESS || type == 0) return std::nullopt;
  const MemoryKind unmanaged = type == CU_MEMORYTYPE_HOST ? MemoryKind::PINNED : MemoryKind::DEVICE;
  return KnownMemory{0, device_id(ordinal), is_managed != 0 ? MemoryKind::MANAGED : unmanaged,
                     Api::CUDA};
}

void allocate_device(Invocation& invocation, const CUdeviceptr* address, size_t bytes) {
  CudaCall made(invocation, request(call_of(CallKind::ALLOCATE), bytes));
  if (made.succeeded()) remember(made, MemoryKind::DEVICE, *address, bytes, current_device());
}

void allocate_pitched(Invocation& invocation, const CUdeviceptr* address, const size_t* pitch,
                      size_t width, size_t height, unsigned /*element_size*/) {
  CudaCall made(invocation, request(call_of(CallKind::ALLOCATE), width * height));
  if (!made.succeeded()) return;
  remember(made, MemoryKind::DEVICE, *address, *pitch * height, current_device());
}

void allocate_managed(Invocation& invocation, const CUdeviceptr* address, size_t bytes,
                      unsigned flags) {
  CudaCall made(invocation, request(call_of(CallKind::ALLOCATE), bytes, flags));
  if (made.succeeded()) remember(made, MemoryKind::MANAGED, *address, bytes, current_device());
}

void allocate_async(Invocation& invocation, const CUdeviceptr* address, size_t bytes,
                    CUstream stream) {
  const event::Call call = request(call_on(invocation, CallKind::ALLOCATE, stream), bytes);
  CudaCall made(invocation, call);
  if (!made.succeeded()) return;
  // A memory pool can be on the host or on another device, so the driver is asked. It does not know
  // memory that a graph will allocate later, which is assumed to be on the stream's device.
  const KnownMemory placed = ask_driver_about(*address).value_or(
      KnownMemory{0, call.device, MemoryKind::DEVICE, Api::CUDA});
  remember(made, placed.kind, *address, bytes, placed.device);
}

void allocate_from_pool(Invocation& invocation, const CUdeviceptr* address, size_t bytes,
                        CUmemoryPool /*pool*/, CUstream stream) {
  allocate_async(invocation, address, bytes, stream);
}

void free_device(Invocation& invocation, CUdeviceptr address, StreamArgument stream) {
  if (is_capturing(invocation, stream)) return;
  const event::Call call =
      stream ? call_on(invocation, CallKind::FREE, stream) : call_of(CallKind::FREE);
  forget(invocation, request(call, 0, 0, address));
}

void map_range(Invocation& invocation, CUdeviceptr address, size_t bytes, size_t /*offset*/,
               CUmemGenericAllocationHandle handle, unsigned long long /*flags*/) {
  CudaCall made(invocation, request(call_of(CallKind::ALLOCATE), bytes, 0, address));
  CUmemAllocationProp properties{};
  if (!made.succeeded() || driver::allocation_properties(&properties, handle) != CUDA_SUCCESS)
    return;
  const CUmemLocation& place = properties.location;
  switch (static_cast<int>(place.type)) {
    case CU_MEM_LOCATION_TYPE_HOST:
    case CU_MEM_LOCATION_TYPE_HOST_NUMA:
    case CU_MEM_LOCATION_TYPE_HOST_NUMA_CURRENT:
      return remember(made, MemoryKind::PINNED, address, bytes, current_device());
    case CU_MEM_LOCATION_TYPE_DEVICE:
      return remember(made, MemoryKind::DEVICE, address, bytes, device_id(place.id));
    case kLocalityDomainLocation:
      return remember(made, MemoryKind::DEVICE, address, bytes, device_id(place.id & 0xFF));
    // Any other location is device memory on an unknown device, such as one that this process
    // cannot see.
    default: return remember(made, MemoryKind::DEVICE, address, bytes, {});
  }
}

void unmap_range(Invocation& invocation, CUdeviceptr address, size_t bytes) {
  forget(invocation, request(call_of(CallKind::FREE), bytes, 0, address));
}

void allocate_pinned(Invocation& invocation, void** address, size_t bytes, unsigned flags) {
  CudaCall made(invocation, request(call_of(CallKind::PIN), bytes, flags));
  if (!made.succeeded()) return;
  remember(made, MemoryKind::PINNED, address_of(*address), bytes, current_device());
}

void register_pinned(Invocation& invocation, void* address, size_t bytes, unsigned flags) {
  CudaCall made(invocation, request(call_of(CallKind::PIN), bytes, flags, address_of(address)));
  if (!made.succeeded()) return;
  remember(made, MemoryKind::REGISTERED, address_of(address), bytes, current_device());
}

void unpin(Invocation& invocation, void* address) {
  forget(invocation, request(call_of(CallKind::UNPIN), 0, 0, address_of(address)));
}

void expose_pinned(Invocation& invocation, CUdeviceptr* /*pointer*/, void* address,
                   unsigned /*flags*/) {
  record(invocation, request(call_of(CallKind::EXPOSE), 0, 0, address_of(address)));
}

// Globals are not added to known_memory(), as nothing would remove them when their module is
// unloaded.
void get_global(Invocation& invocation, const CUdeviceptr* address, size_t*& bytes,
                const void* /*module*/, const char* name) {
  // The CUDA runtime does not ask for the variable's size, so we do. Without it, a copy at an
  // offset into the variable could not be attributed to it.
  size_t own = 0;
  size_t* const given = bytes;
  if (given == nullptr && address != nullptr) bytes = &own;
  CudaCall made(invocation, call_of(CallKind::STARTUP));
  bytes = given;
  if (!made.succeeded() || address == nullptr) return;
  // The CUDA runtime finds each __managed__ variable with cuLibraryGetManaged. Other callers may
  // use another function, so the driver is asked too.
  const std::optional<KnownMemory> known = ask_driver_about(*address);
  const bool is_managed = invocation.hook().name() == "cuLibraryGetManaged" ||
                          (known && known->kind == MemoryKind::MANAGED);
  made.note({.kind = MemoryKind::GLOBAL,
             .address = *address,
             .bytes = given != nullptr ? *given : own,
             .device = current_device().id,
             .name = intern(name).id,
             .is_managed = is_managed});
}

void destroy_context(Invocation& invocation, CUcontext /*context*/) {
  cupti::flush();
  CudaCall made(invocation, call_of(CallKind::TEARDOWN));
  if (made.succeeded()) forget_destroyed_memory(made);
}

void release_primary_context(Invocation& invocation, CUdevice device) {
  // The CUDA runtime makes this call at the exit of a forked child too. If the child has never used
  // the GPU, it should not get a trace file for it.
  if (ProcessLocal<TraceFile>::find() == nullptr) return;
  cupti::flush();
  CudaCall made(invocation, call_of(CallKind::TEARDOWN));
  unsigned flags = 0;
  int is_active = 1;
  if (made.succeeded()) driver::primary_context_state(device, &flags, &is_active);
  if (is_active == 0) forget_destroyed_memory(made);
}

}  // namespace xfertrace::cuda
