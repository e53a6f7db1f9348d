// Maps and migrations, each of a size of its own: its number in MiB.
#include <cstring>
#include <vector>

#include "opencl_device.h"

namespace {

constexpr size_t kMebibyte = size_t{1} << 20U;

void use(const Device& device, cl_mem buffer) {
  static cl_kernel kernel =
      device.kernel("kernel void bump(global char* a) { ++*a; }", "bump", buffer);
  CHECK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer));
  CHECK(clEnqueueTask(device.queue, kernel, ALONE));
  CHECK(clFinish(device.queue));
}

void map_and_unmap(const Device& device, cl_mem buffer, size_t number, cl_map_flags flags) {
  const size_t bytes = number * kMebibyte;
  void* mapped = clEnqueueMapBuffer(device.queue, buffer, CL_TRUE, flags, 0, bytes, ALONE, nullptr);
  REQUIRE(mapped != nullptr);
  if (flags != CL_MAP_READ) std::memset(mapped, 1, bytes);
  CHECK(clEnqueueUnmapMemObject(device.queue, buffer, mapped, ALONE));
  CHECK(clFinish(device.queue));
}

void migrate(const Device& device, size_t number, cl_mem_migration_flags flags) {
  std::vector<char> host(number * kMebibyte, 1);
  cl_mem buffer =
      clCreateBuffer(device.context, CL_MEM_USE_HOST_PTR, host.size(), host.data(), nullptr);
  if ((flags & CL_MIGRATE_MEM_OBJECT_HOST) != 0) use(device, buffer);
  // The second finds the buffer where it should be.
  for (int i = 0; i < 2; ++i)
    CHECK(clEnqueueMigrateMemObjects(device.queue, 1, &buffer, flags, ALONE));
  CHECK(clFinish(device.queue));
  CHECK(clReleaseMemObject(buffer));
}

}  // namespace

int main() {
  const Device device;
  constexpr cl_map_flags kBoth = CL_MAP_READ | CL_MAP_WRITE;
  cl_mem plain = device.buffer(32 * kMebibyte);
  use(device, plain);
  map_and_unmap(device, plain, 11, CL_MAP_READ);
  map_and_unmap(device, plain, 12, kBoth);
  map_and_unmap(device, plain, 13, CL_MAP_WRITE_INVALIDATE_REGION);

  cl_mem pinned = device.buffer(32 * kMebibyte, CL_MEM_ALLOC_HOST_PTR);
  map_and_unmap(device, pinned, 14, kBoth);  // before the device has had it
  use(device, pinned);
  map_and_unmap(device, pinned, 15, kBoth);

  migrate(device, 16, 0);
  migrate(device, 17, CL_MIGRATE_MEM_OBJECT_HOST);
  migrate(device, 18, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED);

  void* shared = clSVMAlloc(device.context, CL_MEM_READ_WRITE, 19 * kMebibyte, 0);
  CHECK(clEnqueueSVMMap(device.queue, CL_TRUE, kBoth, shared, 19 * kMebibyte, ALONE));
  CHECK(clEnqueueSVMUnmap(device.queue, shared, ALONE));

  const cl_image_format format = {CL_RGBA, CL_UNORM_INT8};
  cl_mem image = clCreateImage2D(device.context, 0, &format, 2048, 2560, 0, nullptr, nullptr);
  const std::array<size_t, 3> origin{};
  const std::array<size_t, 3> region = {2048, 2560, 1};
  size_t pitch = 0;
  void* mapped = clEnqueueMapImage(device.queue, image, CL_TRUE, kBoth, origin.data(),
                                   region.data(), &pitch, nullptr, ALONE, nullptr);
  CHECK(clEnqueueUnmapMemObject(device.queue, image, mapped, ALONE));
  CHECK(clFinish(device.queue));
}
