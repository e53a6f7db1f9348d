// volume = fetch_volume(pinned): downloads a volume from the GPU. With `pinned`, it treats a
// pinned block as if it came from mxMalloc, and the host hands that to its own allocator.
#include <cuda.h>

#include "mex.h"

namespace {

constexpr int64_t kVoxels = int64_t{2} << 20U;
constexpr size_t kBytes = kVoxels * sizeof(double);

CUdeviceptr start_device() {
  CUcontext context = nullptr;
  CUdeviceptr memory = 0;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);
  cuMemAlloc(&memory, kBytes);
  return memory;
}

}  // namespace

void mexFunction(int /*result_count*/, mxArray** results, int /*argument_count*/,
                 const mxArray** arguments) {
  static const CUdeviceptr d_volume = start_device();
  double* volume = nullptr;
  if (mxGetScalar(arguments[0]) != 0) {
    cuMemAllocHost(reinterpret_cast<void**>(&volume), kBytes);
  } else {
    volume = static_cast<double*>(mxCalloc(kVoxels, sizeof(double)));
  }
  cuMemcpyDtoH(volume, d_volume, kBytes);

  // The last voxels are padding.
  constexpr int64_t kKept = kVoxels - 64;
  results[0] = mxCreateDoubleMatrix(0, 0, 0);
  mxSetPr(results[0], static_cast<double*>(mxRealloc(volume, kKept * sizeof(double))));
  mxSetM(results[0], kKept);
  mxSetN(results[0], 1);
}
