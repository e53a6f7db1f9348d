#include "cuda/kernels.h"

#include "base/locals.h"
#include "base/range_map.h"
#include "cuda/cuda_call.h"
#include "cuda/streams.h"
#include "device_times.h"
#include "record/names.h"
#include "record/sampling.h"
#include "record/settings.h"

namespace xfertrace::cuda {
namespace {

struct KernelNames : RangeMap<Name> {};

RangeMap<Name>& names() { return ProcessLocal<KernelNames>::get(); }

Name name_of(const void* kernel) { return names().find(address_of(kernel)).value_or(Name{}); }

}  // namespace

void get_module_function(Invocation& invocation, CUfunction* function, CUmodule /*module*/,
                         const char* name) {
  if (invocation.forward() == CUDA_SUCCESS) names().insert(address_of(*function), 1, intern(name));
}

void get_library_kernel(Invocation& invocation, CUkernel* kernel, CUlibrary /*library*/,
                        const char* name) {
  if (invocation.forward() == CUDA_SUCCESS) names().insert(address_of(*kernel), 1, intern(name));
}

void get_kernel_function(Invocation& invocation, CUfunction* function, CUkernel kernel) {
  if (invocation.forward() == CUDA_SUCCESS)
    names().insert(address_of(*function), 1, name_of(kernel));
}

void launch_kernel(Invocation& invocation, CUfunction kernel, unsigned grid_x, unsigned grid_y,
                   unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,
                   unsigned /*shared_bytes*/, CUstream stream, void** /*parameters*/,
                   void** /*extra*/) {
  if (is_capturing(invocation, stream)) return;
  event::Call call = call_on(invocation, CallKind::KERNEL, stream);
  // Notify lines are for following every launch.
  const bool may_leave_out = settings().timing == Timing::SAMPLED && settings().notify == 0;
  if (may_leave_out && cupti::is_timing() && is_left_out_between_samples(Api::CUDA, call)) return;
  call.kernel = name_of(kernel);
  call.grid = {grid_x, grid_y, grid_z};
  call.block = {block_x, block_y, block_z};
  record(invocation, call);
}

void launch_configured(Invocation& invocation, const CUlaunchConfig* config, CUfunction kernel,
                       void** parameters, void** extra) {
  if (config == nullptr) return;
  launch_kernel(invocation, kernel, config->gridDimX, config->gridDimY, config->gridDimZ,
                config->blockDimX, config->blockDimY, config->blockDimZ, config->sharedMemBytes,
                config->hStream, parameters, extra);
}

}  // namespace xfertrace::cuda
