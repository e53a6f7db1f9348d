// The calls that CUDA has gained since 12.0, apart from the batches.
#include <cstdlib>

#include "machine.h"

using namespace stand_in;

struct CUgreenCtx_st {};

namespace {

// A CUPTI from before CUDA 13.2 records such a copy, but gives no callback for its call.
CUresult copy_with_attributes(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  const char* cupti = std::getenv("STAND_IN_CUPTI_VERSION");
  const Listener listener = machine().listener;
  if (cupti != nullptr && std::strtoul(cupti, nullptr, 10) < 130200)
    machine().listener.on_call = nullptr;
  const CUresult result = cuMemcpyAsync(to, from, bytes, stream);
  machine().listener = listener;
  return result;
}

}  // namespace

CUresult cuMemcpyWithAttributesAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes,
                                     CUmemcpyAttributes*, CUstream stream) {
  return copy_with_attributes(to, from, bytes, stream);
}

CUresult cuMemcpy3DWithAttributesAsync(CUDA_MEMCPY3D_BATCH_OP* operation, unsigned long long,
                                       CUstream stream) {
  const auto [width, height, depth] = operation->extent;
  return copy_with_attributes(operation->dst.op.ptr.ptr, operation->src.op.ptr.ptr,
                              width * height * depth, stream);
}

// A logical endpoint counts as the second device.
CUresult cuFabricCpyBatchAsync(size_t count, CUDA_FABRIC_COPY_BATCH_OP* operations,
                               unsigned long long, CUstream stream) {
  const auto device_of = [](const CUfabricCpyOperand& side) {
    if (side.type == CU_FABRIC_COPY_OPERAND_TYPE_LOGICAL_ENDPOINT) return 1;
    const Block* block = block_at(side.op.ptr.ptr);
    return block != nullptr && block->type == CU_MEMORYTYPE_DEVICE ? block->device : -1;
  };
  std::vector<Work> works;
  for (size_t i = 0; operations != nullptr && i < count; ++i) {
    const CUDA_FABRIC_COPY_BATCH_OP& copy = operations[i];
    if (copy.size == 0) continue;
    works.push_back({Work::Kind::kCopy, 1000, copy.size, device_of(copy.src), device_of(copy.dst)});
  }
  return submit(stream, works);
}

CUresult cuLaunchHostFunc_v2(CUstream stream, CUhostFn function, void* data, unsigned) {
  return cuLaunchHostFunc(stream, function, data);
}

CUresult cuDeviceGetDevResource(CUdevice, CUdevResource*, CUdevResourceType) {
  return CUDA_SUCCESS;
}

CUresult cuDevResourceGenerateDesc(CUdevResourceDesc*, CUdevResource*, unsigned) {
  return CUDA_SUCCESS;
}

CUresult cuGreenCtxCreate(CUgreenCtx* context, CUdevResourceDesc, CUdevice, unsigned) {
  *context = new CUgreenCtx_st();
  return CUDA_SUCCESS;
}

CUresult cuGreenCtxStreamCreate(CUstream* stream, CUgreenCtx, unsigned flags, int) {
  return cuStreamCreate(stream, flags);
}

CUresult cuCtxGetDevice_v2(CUdevice* device, CUcontext context) {
  if (context == nullptr) return cuCtxGetDevice(device);
  *device = static_cast<CUdevice>(reinterpret_cast<intptr_t>(context) - 1);
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize_v2(CUcontext) { return cuCtxSynchronize(); }

CUresult cuLibraryGetManaged(CUdeviceptr* address, size_t* bytes, CUlibrary, const char*) {
  static CUdeviceptr variable = 0;
  if (variable == 0) cuMemAllocManaged(&variable, 4096, CU_MEM_ATTACH_GLOBAL);
  *address = variable;
  if (bytes != nullptr) *bytes = 4096;
  return CUDA_SUCCESS;
}
