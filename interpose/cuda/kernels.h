#pragma once

#include <cuda.h>

#include "loader/invocation.h"

namespace xfertrace::cuda {

// These three remember a kernel's name when the program looks the kernel up.
void get_module_function(Invocation& invocation, CUfunction* function, CUmodule module,
                         const char* name);
void get_library_kernel(Invocation& invocation, CUkernel* kernel, CUlibrary library,
                        const char* name);
void get_kernel_function(Invocation& invocation, CUfunction* function, CUkernel kernel);

void launch_kernel(Invocation& invocation, CUfunction kernel, unsigned grid_x, unsigned grid_y,
                   unsigned grid_z, unsigned block_x, unsigned block_y, unsigned block_z,
                   unsigned shared_bytes, CUstream stream, void** parameters,
                   void** extra = nullptr);
void launch_configured(Invocation& invocation, const CUlaunchConfig* config, CUfunction kernel,
                       void** parameters, void** extra);

}  // namespace xfertrace::cuda
