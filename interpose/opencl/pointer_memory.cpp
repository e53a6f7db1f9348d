#include "opencl/pointer_memory.h"

#include "record/carried.h"
#include "record/known_memory.h"

namespace xfertrace::opencl {
namespace {

void define_range(TracedCall& call, MemoryKind kind, uintptr_t address, size_t bytes,
                  DeviceId device) {
  const uint64_t id = call.define({kind, address, bytes, device.id});
  known_memory().insert(address, bytes, {id, device, kind, Api::OpenCL});
}

// The range is erased before the call, because as soon as the driver has freed it, it may give the
// address to another thread.
void free_range(Invocation& invocation, CallKind kind, uintptr_t address) {
  const auto erased = known_memory().erase(address);
  HostCall made(invocation, {.kind = kind, .address = address});
  for (const auto& range : erased) {
    const uint64_t bytes = range.end - range.start;
    if (made.succeeded()) {
      made.release(range.value.id, range.start, bytes);
    } else {
      known_memory().insert(range.start, bytes, range.value);
    }
  }
}

}  // namespace

void allocate_shared(Invocation& invocation, cl_context context, cl_svm_mem_flags flags,
                     size_t bytes, cl_uint /*alignment*/) {
  const DeviceId device = only_device_of(context);
  TracedCall traced(invocation,
                    {.kind = CallKind::ALLOCATE, .device = device, .bytes = bytes, .flags = flags});
  const auto address = static_cast<uintptr_t>(traced.run());
  // clSVMAlloc gives no error code.
  traced.finish({.result = address != 0 ? CL_SUCCESS : CL_MEM_OBJECT_ALLOCATION_FAILURE});
  if (address == 0) return;
  const bool moves_by_itself = (flags & CL_MEM_SVM_FINE_GRAIN_BUFFER) != 0;
  define_range(traced, moves_by_itself ? MemoryKind::MANAGED : MemoryKind::DEVICE, address, bytes,
               device);
}

void free_shared(Invocation& invocation, cl_context /*context*/, void* pointer) {
  free_range(invocation, CallKind::FREE, address_of(pointer));
}

void enqueue_free_shared(const Command& command, cl_uint count, void** pointers,
                         void (*callback)(cl_command_queue, cl_uint, void**, void*),
                         void* /*user*/) {
  // With a callback, the program does the freeing itself.
  if (!enqueue(command, {.kind = CallKind::FREE}) || callback != nullptr) return;
  for (cl_uint i = 0; i < count; ++i) {
    for (const auto& range : known_memory().erase(address_of(pointers[i]))) {
      record_release({range.value.id, now()}, range.start);
    }
  }
}

void allocate_usm_of(MemoryKind kind, Invocation& invocation, cl_context context,
                     cl_device_id device, size_t bytes, cl_int*& status) {
  const DeviceId owner = device != nullptr ? device_of(device).id : only_device_of(context);
  const CallKind call = kind == MemoryKind::PINNED ? CallKind::PIN : CallKind::ALLOCATE;
  HostCall made(invocation, {.kind = call, .device = owner, .bytes = bytes}, status);
  const auto address = static_cast<uintptr_t>(invocation.result());
  if (address != 0) define_range(made, kind, address, bytes, owner);
}

void allocate_host_usm(Invocation& invocation, cl_context context,
                       const cl_mem_properties_intel* /*properties*/, size_t bytes,
                       cl_uint /*alignment*/, cl_int*& status) {
  allocate_usm_of(MemoryKind::PINNED, invocation, context, nullptr, bytes, status);
}

void free_usm(Invocation& invocation, cl_context /*context*/, void* pointer) {
  const bool is_pinned = pinned_block_at(address_of(pointer)) != 0;
  free_range(invocation, is_pinned ? CallKind::UNPIN : CallKind::FREE, address_of(pointer));
}

}  // namespace xfertrace::opencl
