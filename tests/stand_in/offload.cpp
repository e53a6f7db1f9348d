// What libgomp's NVIDIA plugin needs beyond copies and launches. No code is ever loaded.
#include <cstring>
#include <string>

#include "machine.h"

using namespace stand_in;

CUresult cuDeviceGetCount(int* count) {
  *count = 2;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice) {
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = 4; break;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: *value = 32; break;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: *value = 1024; break;
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK:
    case CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR: *value = 65536; break;
    default: *value = 1;
  }
  return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction) {
  *value = attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024 : 32;
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem_v2(size_t* bytes, CUdevice) {
  *bytes = size_t{1} << 30U;
  return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v2(CUcontext* context, unsigned, CUdevice device) {
  cuDevicePrimaryCtxRetain(context, device);
  return cuCtxSetCurrent(*context);
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return cuDevicePrimaryCtxRetain(context, current_device);
}

CUresult cuCtxPushCurrent_v2(CUcontext context) { return cuCtxSetCurrent(context); }

CUresult cuMemGetAddressRange_v2(CUdeviceptr* start, size_t* bytes, CUdeviceptr address) {
  const std::lock_guard lock(machine().mutex);
  if (block_at(address) == nullptr) return CUDA_ERROR_NOT_FOUND;
  const auto found = std::prev(machine().blocks.upper_bound(address));
  *start = found->first;
  *bytes = found->second.bytes;
  return CUDA_SUCCESS;
}

// Every name is accepted as a variable of 1,024 bytes.
CUresult cuModuleGetGlobal_v2(CUdeviceptr* address, size_t* bytes, CUmodule, const char* name) {
  constexpr size_t kBytes = 1024;
  static std::map<std::string, CUdeviceptr> globals;
  if (std::strncmp(name, "__gomp", 6) == 0) return CUDA_ERROR_NOT_FOUND;
  if (!globals.contains(name)) cuMemAlloc_v2(&globals[name], kBytes);
  *address = globals[name];
  if (bytes != nullptr) *bytes = kBytes;
  return CUDA_SUCCESS;
}

// The plugin refuses a driver that lacks any of these.
#define SUCCEEDS(name)                                \
  extern "C" CUresult succeeding_##name() asm(#name); \
  CUresult succeeding_##name() { return CUDA_SUCCESS; }
SUCCEEDS(cuCtxDestroy_v2)
SUCCEEDS(cuCtxPopCurrent_v2)
SUCCEEDS(cuEventElapsedTime)
SUCCEEDS(cuEventQuery)
SUCCEEDS(cuEventSynchronize)
SUCCEEDS(cuGetErrorString)
SUCCEEDS(cuLinkAddData)
SUCCEEDS(cuLinkComplete)
SUCCEEDS(cuLinkCreate)
SUCCEEDS(cuLinkDestroy)
SUCCEEDS(cuMemGetInfo_v2)
SUCCEEDS(cuModuleLoad)
SUCCEEDS(cuModuleLoadData)
SUCCEEDS(cuModuleUnload)
SUCCEEDS(cuStreamAddCallback)
SUCCEEDS(cuStreamDestroy_v2)
SUCCEEDS(cuStreamQuery)
