// A copy takes a microsecond, and then moves 10 bytes a nanosecond.
#include "machine.h"

using namespace stand_in;

namespace {

// This one address represents every CUDA array.
constexpr CUdeviceptr kArray = 1;

int device_of(CUdeviceptr address) {
  if (address == kArray) return current_device;
  const Block* block = block_at(address);
  return block != nullptr && block->type != CU_MEMORYTYPE_HOST ? block->device : -1;
}

CUdeviceptr at(const void* host) { return reinterpret_cast<CUdeviceptr>(host); }

CUdeviceptr side(CUmemorytype type, const void* host, CUdeviceptr device) {
  if (type == CU_MEMORYTYPE_ARRAY) return kArray;
  return type == CU_MEMORYTYPE_HOST ? at(host) : device;
}

Work work_of(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return {Work::Kind::kCopy, 1000 + bytes / 10, bytes, device_of(from), device_of(to)};
}

CUresult copy(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream, bool blocking) {
  if (to == 0 || from == 0) return CUDA_ERROR_INVALID_VALUE;
  CUstreamCaptureStatus status{};
  cuStreamIsCapturing(stream, &status);
  if (status == CU_STREAM_CAPTURE_STATUS_NONE) {
    const bool to_pageable = to != kArray && block_at(to) == nullptr;
    return submit(stream, {work_of(to, from, bytes)}, blocking || to_pageable);
  }
  CUDA_MEMCPY3D node{};
  node.srcMemoryType = node.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
  node.srcDevice = from;
  node.dstDevice = to;
  node.WidthInBytes = bytes;
  node.Height = node.Depth = 1;
  CUgraphNode added = nullptr;
  return cuGraphAddMemcpyNode(&added, stream->capture, nullptr, 0, &node, nullptr);
}

CUresult fill(size_t bytes, CUstream stream) {
  return submit(stream, {{Work::Kind::kFill, 1000, bytes}});
}

}  // namespace

Work stand_in::copy_work(const CUDA_MEMCPY3D& copy) {
  return work_of(side(copy.dstMemoryType, copy.dstHost, copy.dstDevice),
                 side(copy.srcMemoryType, copy.srcHost, copy.srcDevice),
                 copy.WidthInBytes * copy.Height * copy.Depth);
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return copy(to, from, bytes, nullptr, true);
}
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return copy(to, from, bytes, stream, false);
}
CUresult cuMemcpyHtoD_v2(CUdeviceptr to, const void* from, size_t bytes) {
  return cuMemcpy(to, at(from), bytes);
}
CUresult cuMemcpyDtoH_v2(void* to, CUdeviceptr from, size_t bytes) {
  if (const std::lock_guard lock(machine().mutex); machine().initial_values.contains(from)) {
    machine().initial_values[from].copy(static_cast<char*>(to), bytes);
  }
  return cuMemcpy(at(to), from, bytes);
}
CUresult cuMemcpyDtoD_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
  return cuMemcpyAsync(to, from, bytes, nullptr);
}
CUresult cuMemcpyHtoDAsync_v2(CUdeviceptr to, const void* from, size_t bytes, CUstream stream) {
  return cuMemcpyAsync(to, at(from), bytes, stream);
}
CUresult cuMemcpyDtoHAsync_v2(void* to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return cuMemcpyAsync(at(to), from, bytes, stream);
}
CUresult cuMemcpyDtoDAsync_v2(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
  return cuMemcpyAsync(to, from, bytes, stream);
}
CUresult cuMemcpyPeer(CUdeviceptr to, CUcontext, CUdeviceptr from, CUcontext, size_t bytes) {
  return cuMemcpyAsync(to, from, bytes, nullptr);
}
CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext, CUdeviceptr from, CUcontext, size_t bytes,
                           CUstream stream) {
  return cuMemcpyAsync(to, from, bytes, stream);
}
CUresult cuMemcpyHtoA_v2(CUarray, size_t, const void* from, size_t bytes) {
  return cuMemcpy(kArray, at(from), bytes);
}
CUresult cuMemcpyDtoA_v2(CUarray, size_t, CUdeviceptr from, size_t bytes) {
  return cuMemcpy(kArray, from, bytes);
}
CUresult cuMemcpyAtoD_v2(CUdeviceptr to, CUarray, size_t, size_t bytes) {
  return cuMemcpy(to, kArray, bytes);
}
CUresult cuMemcpyAtoA_v2(CUarray, size_t, CUarray, size_t, size_t bytes) {
  return cuMemcpy(kArray, kArray, bytes);
}
CUresult cuMemcpyAtoHAsync_v2(void* to, CUarray, size_t, size_t bytes, CUstream stream) {
  return cuMemcpyAsync(at(to), kArray, bytes, stream);
}

CUresult cuMemcpy2D_v2(const CUDA_MEMCPY2D* plane) {
  return cuMemcpy(side(plane->dstMemoryType, plane->dstHost, plane->dstDevice),
                  side(plane->srcMemoryType, plane->srcHost, plane->srcDevice),
                  plane->WidthInBytes * plane->Height);
}
CUresult cuMemcpy2DUnaligned_v2(const CUDA_MEMCPY2D* plane) { return cuMemcpy2D_v2(plane); }
CUresult cuMemcpy3DAsync_v2(const CUDA_MEMCPY3D* box, CUstream stream) {
  return submit(stream, {copy_work(*box)});
}
CUresult cuMemcpy3DPeer(const CUDA_MEMCPY3D_PEER* box) {
  return cuMemcpy(box->dstDevice, box->srcDevice, box->WidthInBytes * box->Height * box->Depth);
}

// As on a real device, a batch gives one record for each direction.
CUresult cuMemcpyBatchAsync_v2(CUdeviceptr* to, CUdeviceptr* from, size_t* sizes, size_t count,
                               CUmemcpyAttributes*, size_t*, size_t, CUstream stream) {
  std::vector<Work> works;
  for (size_t i = 0; i < count; ++i) {
    Work work = work_of(to[i], from[i], sizes[i]);
    if (!works.empty() && works.back().source == work.source &&
        works.back().target == work.target) {
      work = work_of(to[i], from[i], sizes[i] + works.back().bytes);
      works.pop_back();
    }
    works.push_back(work);
  }
  return submit(stream, works);
}

CUresult cuMemcpyBatchAsync(CUdeviceptr* to, CUdeviceptr* from, size_t* sizes, size_t count,
                            CUmemcpyAttributes* attributes, size_t* indices, size_t attribute_count,
                            size_t* failed, CUstream stream) {
  *failed = SIZE_MAX;
  return cuMemcpyBatchAsync_v2(to, from, sizes, count, attributes, indices, attribute_count,
                               stream);
}

// This supports only a copy from an array of float pairs, which is all that the tests use.
CUresult cuMemcpy3DBatchAsync_v2(size_t, CUDA_MEMCPY3D_BATCH_OP* operation, unsigned long long,
                                 CUstream stream) {
  return cuMemcpyAsync(operation->dst.op.ptr.ptr, kArray, operation->extent.width * 8, stream);
}

CUresult cuMemsetD32_v2(CUdeviceptr, unsigned, size_t count) { return fill(4 * count, nullptr); }
CUresult cuMemsetD2D16Async(CUdeviceptr, size_t, unsigned short, size_t width, size_t height,
                            CUstream stream) {
  return fill(2 * width * height, stream);
}
