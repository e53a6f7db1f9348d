// Two ways to get CL_OUT_OF_RESOURCES from a read that is not to blame:
//
//   out_of_resources fault    a kernel writes through a null buffer
//   out_of_resources leak     each frame makes a buffer and an event, and releases neither
#include <CL/cl.h>

#include <cstdio>
#include <string>
#include <vector>

namespace {

constexpr size_t kPixels = size_t{1} << 20U;
constexpr const char* kSource = R"(
  kernel void brighten(global float* image) { image[get_global_id(0)] += 1; }
  kernel void blur(global float* image) { image[get_global_id(0)] *= 0.5f; }
)";

cl_event run(cl_command_queue queue, cl_kernel kernel, cl_mem image) {
  cl_event done = nullptr;
  clSetKernelArg(kernel, 0, sizeof(cl_mem), &image);
  clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &kPixels, nullptr, 0, nullptr, &done);
  return done;
}

}  // namespace

int main(int argc, char** argv) {
  const bool leaks = argc > 1 && argv[1] == std::string("leak");
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  clGetPlatformIDs(1, &platform, nullptr);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, nullptr);
  const char* source = kSource;
  cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
  clBuildProgram(program, 1, &device, "", nullptr, nullptr);
  cl_kernel brighten = clCreateKernel(program, "brighten", nullptr);
  cl_kernel blur = clCreateKernel(program, "blur", nullptr);

  std::vector<float> pixels(kPixels);
  const size_t bytes = kPixels * sizeof(float);
  for (int frame = 0; frame < 100; ++frame) {
    cl_mem image = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, nullptr, nullptr);
    cl_event done = frame == 3 && !leaks ? run(queue, blur, nullptr) : run(queue, brighten, image);
    const cl_int status =
        clEnqueueReadBuffer(queue, image, CL_TRUE, 0, bytes, pixels.data(), 0, nullptr, nullptr);
    if (status != CL_SUCCESS) return std::fprintf(stderr, "frame %d: error %d\n", frame, status), 1;
    if (leaks) continue;
    clReleaseEvent(done);
    clReleaseMemObject(image);
  }
}
