// Each form of explicit copy in OpenCL. It runs on PoCL and on NVIDIA's driver.
#include <vector>

#include "opencl_device.h"

namespace {

constexpr size_t kSize = size_t{1} << 20U;
using Triple = size_t[3];  // NOLINT(modernize-avoid-c-arrays)

struct Memory : Device {
  std::vector<char> storage = std::vector<char>(kSize, 1);
  char* host = storage.data();
  cl_mem one = buffer(kSize);
  cl_mem two = buffer(kSize);
};

void buffers(const Memory& m) {
  CHECK(clEnqueueWriteBuffer(m.queue, m.one, CL_TRUE, 16, 1000, m.host, ALONE));
  COPIED({"HtoD", "pageable", m.host, 16, 1000});
  CHECK(clEnqueueCopyBuffer(m.queue, m.one, m.two, 8, 24, 1001, ALONE));
  COPIED({"DtoD", "", 8, 24, 1001});
  cl_event done = nullptr;
  CHECK(clEnqueueReadBuffer(m.queue, m.two, CL_FALSE, 0, 1002, m.host + 4, 0, nullptr, &done));
  COPIED({"DtoH", "pageable", 0, m.host + 4, 1002});
  CHECK(clWaitForEvents(1, &done));
  CHECK(clReleaseEvent(done));

  const cl_buffer_region half = {kSize / 2, kSize / 2};
  cl_mem part = clCreateSubBuffer(m.one, 0, CL_BUFFER_CREATE_TYPE_REGION, &half, nullptr);
  CHECK(clEnqueueWriteBuffer(m.queue, part, CL_TRUE, 4, 1003, m.host, ALONE));
  COPIED({"HtoD", "pageable", m.host, 4, 1003});
  CHECK(clReleaseMemObject(part));

  const int pattern = 7;
  CHECK(clEnqueueFillBuffer(m.queue, m.two, &pattern, sizeof pattern, 0, 4096, ALONE));
  const cl_int refused = clEnqueueWriteBuffer(m.queue, m.one, CL_TRUE, kSize, 1004, m.host, ALONE);
  REQUIRE(refused == CL_INVALID_VALUE);
}

void creation(const Memory& m) {
  constexpr cl_mem_flags kCopy = CL_MEM_COPY_HOST_PTR;
  cl_mem first = clCreateBuffer(m.context, kCopy, 2000, m.host, nullptr);
  COPIED({"HtoD", "pageable", m.host, 0, 2000});
  cl_mem second = clCreateBufferWithProperties(m.context, nullptr, kCopy, 2001, m.host, nullptr);
  COPIED({"HtoD", "pageable", m.host, 0, 2001});
  const cl_image_format format = {CL_RGBA, CL_UNORM_INT8};
  cl_mem image = clCreateImage2D(m.context, kCopy, &format, 16, 8, 128, m.host, nullptr);
  COPIED({"HtoD", "pageable", m.host, 0, 512, {64, 8, 1, 128, 1024, 0, 0, 8}});
  for (cl_mem made : {first, second, image}) CHECK(clReleaseMemObject(made));
}

void rectangles(const Memory& m) {
  const Triple zero = {0, 0, 0};
  const Triple at = {4, 2, 1};
  const Triple box = {32, 4, 2};
  cl_command_queue q = m.queue;
  CHECK(clEnqueueWriteBufferRect(q, m.one, CL_TRUE, zero, at, box, 0, 0, 64, 640, m.host, ALONE));
  COPIED({"HtoD", "pageable", m.host + 772, 0, 256, {32, 4, 2, 64, 640, 32, 128, 8}});
  CHECK(clEnqueueReadBufferRect(q, m.one, CL_TRUE, zero, zero, box, 32, 0, 0, 0, m.host, ALONE));
  COPIED({"DtoH", "pageable", 0, m.host, 256, {32, 4, 2, 32, 128, 32, 128, 1}});
  CHECK(clEnqueueCopyBufferRect(q, m.one, m.two, zero, zero, box, 32, 256, 0, 0, ALONE));
  COPIED({"DtoD", "", 0, 0, 256, {32, 4, 2, 32, 256, 32, 128, 2}});
}

void images(const Memory& m) {
  const cl_image_format format = {CL_RGBA, CL_FLOAT};
  const cl_image_desc cube = {CL_MEM_OBJECT_IMAGE3D, 16, 8, 4};
  cl_mem first = clCreateImage(m.context, 0, &format, &cube, nullptr, nullptr);
  cl_mem second = clCreateImage(m.context, 0, &format, &cube, nullptr, nullptr);
  const Triple zero = {0, 0, 0};
  const Triple box = {8, 4, 2};
  CHECK(clEnqueueWriteImage(m.queue, first, CL_TRUE, zero, box, 256, 0, m.host, ALONE));
  COPIED({"HtoD", "pageable", m.host, 0, 1024, {128, 4, 2, 256, 1024, 0, 0, 8}});
  CHECK(clEnqueueCopyImage(m.queue, first, second, zero, zero, box, ALONE));
  COPIED({"DtoD", "", 0, 0, 1024, {128, 4, 2, 0, 0, 0, 0, 1}});
  CHECK(clEnqueueCopyImageToBuffer(m.queue, second, m.one, zero, box, 32, ALONE));
  COPIED({"DtoD", "", 0, 32, 1024, {128, 4, 2, 0, 0, 128, 512, 1}});
  CHECK(clEnqueueCopyBufferToImage(m.queue, m.one, first, 32, zero, box, ALONE));
  COPIED({"DtoD", "", 32, 0, 1024, {128, 4, 2, 128, 512, 0, 0, 1}});
  CHECK(clEnqueueReadImage(m.queue, first, CL_TRUE, zero, box, 0, 0, m.host, ALONE));
  COPIED({"DtoH", "pageable", 0, m.host, 1024, {128, 4, 2, 0, 0, 128, 512, 1}});
  const std::array<float, 4> colour{};
  CHECK(clEnqueueFillImage(m.queue, first, colour.data(), zero, box, ALONE));
}

void shared(const Memory& m) {
  char* first = static_cast<char*>(clSVMAlloc(m.context, CL_MEM_READ_WRITE, 8192, 0));
  char* second = static_cast<char*>(clSVMAlloc(m.context, CL_MEM_READ_WRITE, 8192, 0));
  CHECK(clEnqueueSVMMemcpy(m.queue, CL_TRUE, first + 8, m.host, 3000, ALONE));
  COPIED({"HtoD", "pageable", m.host, first + 8, 3000});
  CHECK(clEnqueueSVMMemcpy(m.queue, CL_FALSE, second, first, 3001, ALONE));
  COPIED({"DtoD", "", first, second, 3001});
  CHECK(clEnqueueSVMMemFill(m.queue, first, m.host, 1, 64, ALONE));
  CHECK(clEnqueueSVMMemcpy(m.queue, CL_TRUE, m.host, second, 3002, ALONE));
  COPIED({"DtoH", "pageable", second, m.host, 3002});
  clSVMFree(m.context, first);
  clSVMFree(m.context, second);
}

void pinned(const Memory& m) {
  cl_mem staging = m.buffer(kSize, CL_MEM_ALLOC_HOST_PTR);
  constexpr cl_map_flags kFresh = CL_MAP_WRITE_INVALIDATE_REGION;
  auto* mapped = static_cast<char*>(
      clEnqueueMapBuffer(m.queue, staging, CL_TRUE, kFresh, 0, kSize, ALONE, nullptr));
  CHECK(clEnqueueWriteBuffer(m.queue, m.one, CL_TRUE, 0, 4000, mapped + 64, ALONE));
  COPIED({"HtoD", "pinned", mapped + 64, 0, 4000});
}

void kernels(const Memory& m) {
  cl_kernel kernel =
      m.kernel("kernel void bump(global char* a) { ++a[get_global_id(0)]; }", "bump", m.one);
  const size_t global = 64;
  const size_t local = 16;
  CHECK(clEnqueueNDRangeKernel(m.queue, kernel, 1, nullptr, &global, &local, ALONE));
}

}  // namespace

int main() {
  const Memory m;
  for (const auto forms : {buffers, creation, rectangles, images, shared, pinned, kernels})
    forms(m);
  CHECK(clFinish(m.queue));
}
