// Makes its buffers, and then copies before, within and after the NVTX range "chosen". The copies
// of each stretch have a size of their own.
#include <nvtx3/nvToolsExt.h>

#include <vector>

#include "opencl_device.h"

int main() {
  constexpr size_t kBytes = 4096;
  const Device device;
  std::vector<char> initial(kBytes, 1);
  cl_mem grid =
      clCreateBuffer(device.context, CL_MEM_COPY_HOST_PTR, kBytes, initial.data(), nullptr);
  cl_mem staging = device.buffer(kBytes, CL_MEM_ALLOC_HOST_PTR);
  void* pinned =
      clEnqueueMapBuffer(device.queue, staging, CL_TRUE, CL_MAP_WRITE, 0, kBytes, ALONE, nullptr);
  for (int i = 0; i < 1000; ++i) {
    cl_mem scratch = device.buffer(kBytes);
    CHECK(clEnqueueWriteBuffer(device.queue, scratch, CL_TRUE, 0, 100, pinned, ALONE));
    CHECK(clReleaseMemObject(scratch));
  }
  cl_event gate = clCreateUserEvent(device.context, nullptr);

  nvtxRangePushA("chosen");
  CHECK(clEnqueueReadBuffer(device.queue, grid, CL_TRUE, 0, 200, initial.data(), ALONE));
  // This one runs only after the window has closed.
  CHECK(clEnqueueWriteBuffer(device.queue, grid, CL_FALSE, 0, 201, pinned, 1, &gate, nullptr));
  nvtxRangePop();

  CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
  CHECK(clEnqueueReadBuffer(device.queue, grid, CL_TRUE, 0, 300, initial.data(), ALONE));
}
