// A plugin that is linked against OpenCL, for a host that is not.
#include "opencl_device.h"

extern "C" void PLUGIN_FUNCTION() {
  const Device device;
  std::array<char, 1000> host{};
  CHECK(clEnqueueWriteBuffer(device.queue, device.buffer(1000), CL_TRUE, 0, 1000, host.data(),
                             ALONE));
}
