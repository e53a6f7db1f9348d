// What the hooks need of the CUDA versions after 13.0, so that the recorder builds with any CUDA 13
// toolkit and still serves the newest driver. A typedef may be repeated, but only with the same
// type, so compiling with newer headers checks each of these. tests/recorder/test_cuda_headers.py
// does that.
#pragma once

#include <cuda.h>

#include <cstddef>

struct CUDA_FABRIC_COPY_BATCH_OP_st;

using PFN_cuLaunchHostFunc_v13010 = CUresult (*)(CUstream, CUhostFn, void*, unsigned);
using PFN_cuLaunchHostFunc_v13010_ptsz = PFN_cuLaunchHostFunc_v13010;

using PFN_cuMemcpyWithAttributesAsync_v13020 = CUresult (*)(CUdeviceptr, CUdeviceptr, size_t,
                                                            CUmemcpyAttributes*, CUstream);
using PFN_cuMemcpyWithAttributesAsync_v13020_ptsz = PFN_cuMemcpyWithAttributesAsync_v13020;

using PFN_cuMemcpy3DWithAttributesAsync_v13020 = CUresult (*)(CUDA_MEMCPY3D_BATCH_OP*,
                                                              unsigned long long, CUstream);
using PFN_cuMemcpy3DWithAttributesAsync_v13020_ptsz = PFN_cuMemcpy3DWithAttributesAsync_v13020;

using PFN_cuGraphAddNode_v13040 = CUresult (*)(CUgraphNode*, CUgraph, const CUgraphNode*,
                                               const CUgraphEdgeData*, size_t, CUgraphNodeParams*);
using PFN_cuGraphNodeSetParams_v13040 = CUresult (*)(CUgraphNode, CUgraphNodeParams*);

using PFN_cuFabricCpyBatchAsync_v13050 = CUresult (*)(size_t, CUDA_FABRIC_COPY_BATCH_OP_st*,
                                                      unsigned long long, CUstream);
using PFN_cuFabricCpyBatchAsync_v13050_ptsz = PFN_cuFabricCpyBatchAsync_v13050;

namespace xfertrace::cuda {

inline constexpr int kMemcpyBatchNode = 14;
inline constexpr int kFabricCopyBatchNode = 18;

// Device memory in one part of a device. The low byte of the location's id is the device.
inline constexpr int kLocalityDomainLocation = 6;

// The layout of CUDA_FABRIC_COPY_BATCH_OP.
struct FabricCopy {
  struct Side {
    static constexpr int kPointer = 1;

    // Any other type is a logical endpoint: memory of a remote device that has no address here.
    int type;
    CUdeviceptr pointer;
    uint64_t endpoint_offset;
  };

  Side source;
  Side target;
  size_t bytes;
  unsigned flags;
};

#if CUDA_VERSION >= 13050
static_assert(kMemcpyBatchNode == CU_GRAPH_NODE_TYPE_MEMCPY_BATCH);
static_assert(kFabricCopyBatchNode == CU_GRAPH_NODE_TYPE_FABRIC_CPY_BATCH);
static_assert(kLocalityDomainLocation == CU_MEM_LOCATION_TYPE_DEVICE_LOCALITY_DOMAIN);
static_assert(offsetof(CUmemLocation, localized.deviceId) == offsetof(CUmemLocation, id));
static_assert(FabricCopy::Side::kPointer == CU_FABRIC_COPY_OPERAND_TYPE_POINTER);
static_assert(offsetof(FabricCopy::Side, pointer) == offsetof(CUfabricCpyOperand, op.ptr.ptr));
static_assert(offsetof(FabricCopy::Side, endpoint_offset) ==
              offsetof(CUfabricCpyOperand, op.le.offset));
static_assert(offsetof(FabricCopy, target) == offsetof(CUDA_FABRIC_COPY_BATCH_OP, dst));
static_assert(offsetof(FabricCopy, bytes) == offsetof(CUDA_FABRIC_COPY_BATCH_OP, size));
static_assert(sizeof(FabricCopy) == sizeof(CUDA_FABRIC_COPY_BATCH_OP));
#endif

}  // namespace xfertrace::cuda
