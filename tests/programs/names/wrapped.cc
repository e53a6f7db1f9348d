// Copies through opencl.hpp. `// SIZE: HOST DEVICE` says what each must be called.
#define CL_HPP_TARGET_OPENCL_VERSION 300
#include <CL/opencl.hpp>
#include <vector>

int main() {
  cl::Context context(CL_DEVICE_TYPE_ALL);
  cl::CommandQueue queue(context);
  cl::Buffer pixels(context, CL_MEM_READ_WRITE, 4096);
  std::vector<char> frame(4096);
  std::vector<char> blurred(4096);
  queue.enqueueWriteBuffer(pixels, CL_TRUE, 0, 1001, frame.data());  // 1001: frame pixels
  queue.enqueueReadBuffer(pixels, CL_TRUE, 0, 1002, &blurred[0]);    // 1002: blurred pixels
  return queue.finish();
}
