// What the NVIDIA plugins of libgomp and libomptarget need beyond copies and launches. No code is
// ever loaded.
#include <elf.h>

#include <cstring>
#include <set>
#include <span>
#include <string>

#include "machine.h"

using namespace stand_in;

namespace {

// The cubins that libomptarget has loaded. Each is also its module's handle.
std::set<const void*>& cubins() {
  static auto* all = new std::set<const void*>();
  return *all;
}

// Returns a variable's initial value, which is empty if the cubin has none of that name.
std::string variable_in(const char* cubin, const char* name) {
  const auto* header = reinterpret_cast<const Elf64_Ehdr*>(cubin);
  const auto* first = reinterpret_cast<const Elf64_Shdr*>(cubin + header->e_shoff);
  const std::span sections(first, header->e_shnum);
  for (const Elf64_Shdr& section : sections) {
    if (section.sh_type != SHT_SYMTAB) continue;
    const char* names = cubin + sections[section.sh_link].sh_offset;
    const auto* symbols = reinterpret_cast<const Elf64_Sym*>(cubin + section.sh_offset);
    for (const Elf64_Sym& symbol : std::span(symbols, section.sh_size / sizeof *symbols)) {
      if (std::strcmp(names + symbol.st_name, name) != 0) continue;
      const Elf64_Shdr& home = sections[symbol.st_shndx];
      if (home.sh_type != SHT_PROGBITS) return std::string(symbol.st_size, '\0');
      return {cubin + home.sh_offset + symbol.st_value - home.sh_addr, symbol.st_size};
    }
  }
  return {};
}

}  // namespace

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
    // libomptarget uses a device only if the program has code for it, and the tests build sm_80.
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = 8; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = 0; break;
    case CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X:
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

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned, CUjit_option*, void**) {
  const std::lock_guard lock(machine().mutex);
  *module = static_cast<CUmodule>(const_cast<void*>(image));
  cubins().insert(image);
  return CUDA_SUCCESS;
}

// libomptarget checks the sizes of its variables, and reads some. In any other module, every name
// is accepted as a variable of 1,024 bytes.
CUresult cuModuleGetGlobal_v2(CUdeviceptr* address, size_t* bytes, CUmodule module,
                              const char* name) {
  static std::map<std::string, CUdeviceptr> globals;
  const std::lock_guard lock(machine().mutex);
  const bool is_cubin = cubins().contains(module);
  const std::string value = is_cubin ? variable_in(reinterpret_cast<char*>(module), name) : "";
  const size_t size = is_cubin ? value.size() : 1024;
  if (size == 0 || std::strncmp(name, "__gomp", 6) == 0) return CUDA_ERROR_NOT_FOUND;
  if (!globals.contains(name)) cuMemAlloc_v2(&globals[name], size);
  machine().initial_values[globals[name]] = value;
  *address = globals[name];
  if (bytes != nullptr) *bytes = size;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetLimit(size_t* value, CUlimit) {
  *value = 1024;
  return CUDA_SUCCESS;
}

// libomptarget looks these two up under the names of their first versions. No event is freed, as
// LLVM 14 destroys some twice when it exits.
CUresult cuEventDestroy(CUevent) { return CUDA_SUCCESS; }
CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) { return cuDeviceGetUuid_v2(uuid, device); }

CUresult cuMemGetAllocationGranularity(size_t* bytes, const CUmemAllocationProp*,
                                       CUmemAllocationGranularity_flags) {
  *bytes = size_t{2} << 20U;
  return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxPotentialBlockSize(int* blocks, int* threads, CUfunction, CUoccupancyB2DSize,
                                          size_t, int) {
  *blocks = 8;
  *threads = 1024;
  return CUDA_SUCCESS;
}

// libomptarget asks for each of a kernel's parameters until this fails.
CUresult cuFuncGetParamInfo(CUfunction, size_t, size_t*, size_t*) {
  return CUDA_ERROR_INVALID_VALUE;
}

// The plugins refuse a driver that lacks any of these.
#define SUCCEEDS(name)                                \
  extern "C" CUresult succeeding_##name() asm(#name); \
  CUresult succeeding_##name() { return CUDA_SUCCESS; }
SUCCEEDS(cuCtxDestroy_v2)
SUCCEEDS(cuCtxEnablePeerAccess)
SUCCEEDS(cuCtxPopCurrent_v2)
SUCCEEDS(cuCtxSetLimit)
SUCCEEDS(cuDeviceCanAccessPeer)
SUCCEEDS(cuDevicePrimaryCtxRelease_v2)
SUCCEEDS(cuDevicePrimaryCtxSetFlags_v2)
SUCCEEDS(cuDeviceTotalMem)
SUCCEEDS(cuEventElapsedTime)
SUCCEEDS(cuEventQuery)
SUCCEEDS(cuEventSynchronize)
SUCCEEDS(cuFuncSetAttribute)
SUCCEEDS(cuGetErrorString)
SUCCEEDS(cuLinkAddData)
SUCCEEDS(cuLinkComplete)
SUCCEEDS(cuLinkCreate)
SUCCEEDS(cuLinkDestroy)
SUCCEEDS(cuMemAddressFree)
SUCCEEDS(cuMemAllocHost)
SUCCEEDS(cuMemGetInfo_v2)
SUCCEEDS(cuMemRelease)
SUCCEEDS(cuMemsetD16Async)
SUCCEEDS(cuMemsetD2D32Async)
SUCCEEDS(cuMemsetD2D8Async)
SUCCEEDS(cuMemsetD32Async)
SUCCEEDS(cuMemsetD8Async)
SUCCEEDS(cuModuleLoad)
SUCCEEDS(cuModuleLoadData)
SUCCEEDS(cuModuleUnload)
SUCCEEDS(cuStreamAddCallback)
SUCCEEDS(cuStreamQuery)
