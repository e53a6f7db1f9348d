// Makes as many small copies as its argument says, for measuring the viewer on a long trace.

#include <cstdlib>
#include <vector>

#include "../programs/opencl_device.h"

namespace {

constexpr long kCopiesPerStep = 400;
constexpr const char* kSource =
    "kernel void advance(global float* x) { x[get_global_id(0)] += 1; }";

size_t bytes_of(const std::vector<float>& array) { return array.size() * sizeof(float); }

}  // namespace

int main(int argc, char** argv) {
  REQUIRE(argc == 2);
  const long copies = std::strtol(argv[1], nullptr, 10);
  REQUIRE(copies > 0);

  std::vector<float> tide(16);
  std::vector<float> wind(256);
  std::vector<float> salinity(1024);
  std::vector<float> height(1024);

  const Device device;
  cl_mem d_tide = device.buffer(bytes_of(tide));
  cl_mem d_wind = device.buffer(bytes_of(wind));
  cl_mem d_salinity = device.buffer(bytes_of(salinity));
  cl_kernel advance = device.kernel(kSource, "advance", d_salinity);
  cl_command_queue queue = device.queue;
  const size_t cells = salinity.size();

  for (long copy = 1; copy <= copies; ++copy) {
    if (copy % kCopiesPerStep == 0) {
      CHECK(clEnqueueNDRangeKernel(queue, advance, 1, nullptr, &cells, nullptr, ALONE));
      CHECK(clEnqueueReadBuffer(queue, d_salinity, CL_TRUE, 0, bytes_of(height), height.data(),
                                ALONE));
    } else if (copy % 20 == 1) {
      CHECK(clEnqueueWriteBuffer(queue, d_salinity, CL_FALSE, 0, bytes_of(salinity),
                                 salinity.data(), ALONE));
    } else if (copy % 4 == 0) {
      CHECK(clEnqueueWriteBuffer(queue, d_wind, CL_FALSE, 0, bytes_of(wind), wind.data(), ALONE));
    } else {
      CHECK(clEnqueueWriteBuffer(queue, d_tide, CL_FALSE, 0, bytes_of(tide), tide.data(), ALONE));
    }
  }
  CHECK(clFinish(queue));
}
