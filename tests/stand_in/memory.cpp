#include <sys/mman.h>

#include "machine.h"

using namespace stand_in;

struct CUarray_st {
  CUDA_ARRAY3D_DESCRIPTOR descriptor;
};

const Block* stand_in::block_at(CUdeviceptr address) {
  const std::lock_guard lock(machine().mutex);
  auto after = machine().blocks.upper_bound(address);
  if (after == machine().blocks.begin()) return nullptr;
  const auto& [start, block] = *--after;
  return address - start < block.bytes ? &block : nullptr;
}

namespace {

CUresult add(CUdeviceptr address, Block block) {
  const std::lock_guard lock(machine().mutex);
  machine().blocks[address] = block;
  return CUDA_SUCCESS;
}

CUresult remove(CUdeviceptr address) {
  const std::lock_guard lock(machine().mutex);
  return machine().blocks.erase(address) == 1 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult allocate(CUdeviceptr* address, size_t bytes, CUmemorytype type) {
  cuMemAddressReserve(address, bytes, 0, 0, 0);
  return add(*address, {bytes, type, current_device});
}

}  // namespace

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t bytes, size_t, CUdeviceptr,
                             unsigned long long) {
  const std::lock_guard lock(machine().mutex);
  *address = machine().next_address;
  machine().next_address += (bytes + 511) / 512 * 512;
  return CUDA_SUCCESS;
}

CUresult cuMemAlloc_v2(CUdeviceptr* address, size_t bytes) {
  return allocate(address, bytes, CU_MEMORYTYPE_DEVICE);
}
CUresult cuMemAllocManaged(CUdeviceptr* address, size_t bytes, unsigned) {
  return allocate(address, bytes, CU_MEMORYTYPE_UNIFIED);
}
CUresult cuMemAllocAsync(CUdeviceptr* address, size_t bytes, CUstream) {
  return cuMemAlloc_v2(address, bytes);
}
CUresult cuMemFree_v2(CUdeviceptr address) { return remove(address); }
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream) { return remove(address); }

CUresult cuMemHostRegister_v2(void* host, size_t bytes, unsigned) {
  return add(reinterpret_cast<CUdeviceptr>(host), {bytes, CU_MEMORYTYPE_HOST, current_device});
}
CUresult cuMemHostUnregister(void* host) { return remove(reinterpret_cast<CUdeviceptr>(host)); }
// As with a real driver, pinned memory does not come from the heap.
CUresult cuMemAllocHost_v2(void** host, size_t bytes) {
  *host = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  return cuMemHostRegister_v2(*host, bytes, 0);
}
CUresult cuMemFreeHost(void* host) {
  if (const Block* block = block_at(reinterpret_cast<CUdeviceptr>(host)))
    munmap(host, block->bytes);
  return cuMemHostUnregister(host);
}
CUresult cuMemHostGetDevicePointer_v2(CUdeviceptr* address, void* host, unsigned) {
  *address = reinterpret_cast<CUdeviceptr>(host);
  return CUDA_SUCCESS;
}

// A handle is its device's number.
CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t,
                     const CUmemAllocationProp* properties, unsigned long long) {
  *handle = properties->location.id;
  return CUDA_SUCCESS;
}
CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp* properties,
                                                CUmemGenericAllocationHandle handle) {
  properties->location = {CU_MEM_LOCATION_TYPE_DEVICE, static_cast<int>(handle)};
  return CUDA_SUCCESS;
}
CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t, CUmemGenericAllocationHandle handle,
                  unsigned long long) {
  return add(address, {bytes, CU_MEMORYTYPE_DEVICE, static_cast<int>(handle)});
}
CUresult cuMemSetAccess(CUdeviceptr, size_t, const CUmemAccessDesc*, size_t) {
  return CUDA_SUCCESS;
}
CUresult cuMemUnmap(CUdeviceptr address, size_t) { return remove(address); }

CUresult cuArrayCreate_v2(CUarray* array, const CUDA_ARRAY_DESCRIPTOR* plane) {
  *array = new CUarray_st{{plane->Width, plane->Height, 0, plane->Format, plane->NumChannels, 0}};
  return CUDA_SUCCESS;
}
CUresult cuArray3DGetDescriptor_v2(CUDA_ARRAY3D_DESCRIPTOR* descriptor, CUarray array) {
  *descriptor = array->descriptor;
  return CUDA_SUCCESS;
}
CUresult cuArrayDestroy(CUarray array) {
  delete array;
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* attributes, void** values,
                                CUdeviceptr address) {
  const Block* known = block_at(address);
  const Block block = known != nullptr ? *known : Block{0, {}, -2};
  const bool is_managed = block.type == CU_MEMORYTYPE_UNIFIED;
  for (unsigned i = 0; i < count; ++i) {
    int& value = *static_cast<int*>(values[i]);
    switch (attributes[i]) {
      case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        value = is_managed ? CU_MEMORYTYPE_DEVICE : block.type;
        break;
      case CU_POINTER_ATTRIBUTE_IS_MANAGED: value = is_managed ? 1 : 0; break;
      case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: value = block.device; break;
      default: return CUDA_ERROR_INVALID_VALUE;
    }
  }
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
  const std::lock_guard lock(machine().mutex);
  std::erase_if(machine().blocks,
                [device](const auto& entry) { return entry.second.device == device; });
  return CUDA_SUCCESS;
}

// The recorder asks this only after a release or a reset, so the context is always given as
// inactive.
CUresult cuDevicePrimaryCtxGetState(CUdevice, unsigned* flags, int* is_active) {
  *flags = 0;
  *is_active = 0;
  return CUDA_SUCCESS;
}
