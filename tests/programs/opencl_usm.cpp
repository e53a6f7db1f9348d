// Uses Intel's USM extension. Each copy has a size of its own.
#include <CL/cl_ext.h>

#include <cstring>
#include <vector>

#include "opencl_device.h"

namespace {

void* find_extension(const char* name) {
  cl_platform_id platform = nullptr;
  CHECK(clGetPlatformIDs(1, &platform, nullptr));
  void* found = clGetExtensionFunctionAddressForPlatform(platform, name);
  REQUIRE(found != nullptr);
  return found;
}

}  // namespace

#define USM(name) reinterpret_cast<decltype(&(name))>(find_extension(#name))

int main() {
  constexpr size_t kBytes = 8192;
  const Device device;
  cl_context context = device.context;
  cl_command_queue queue = device.queue;
  std::vector<char> input(kBytes, 1);
  std::vector<char> output(kBytes);
  void* pinned = USM(clHostMemAllocINTEL)(context, nullptr, kBytes, 0, nullptr);
  void* first = USM(clDeviceMemAllocINTEL)(context, device.id, nullptr, kBytes + 1, 0, nullptr);
  void* second = USM(clDeviceMemAllocINTEL)(context, device.id, nullptr, kBytes + 2, 0, nullptr);
  void* shared = USM(clSharedMemAllocINTEL)(context, nullptr, nullptr, kBytes + 3, 0, nullptr);
  cl_int status = CL_SUCCESS;
  REQUIRE(USM(clDeviceMemAllocINTEL)(context, device.id, nullptr, 0, 0, &status) == nullptr);
  REQUIRE(status == CL_INVALID_BUFFER_SIZE);

  // No memory starts at this address, so the driver refuses, and `first` stays a device's.
  REQUIRE(USM(clMemFreeINTEL)(context, static_cast<char*>(first) + 8) != CL_SUCCESS);

  CHECK(USM(clEnqueueMemcpyINTEL)(queue, CL_TRUE, first, input.data(), 1001, ALONE));
  CHECK(USM(clEnqueueMemcpyINTEL)(queue, CL_FALSE, second, first, 1002, ALONE));
  CHECK(USM(clEnqueueMemcpyINTEL)(queue, CL_FALSE, pinned, second, 1003, ALONE));
  CHECK(USM(clEnqueueMemcpyINTEL)(queue, CL_FALSE, shared, pinned, 1004, ALONE));
  CHECK(USM(clEnqueueMemcpyINTEL)(queue, CL_FALSE, second, shared, 1005, ALONE));
  CHECK(USM(clEnqueueMemcpyINTEL)(queue, CL_TRUE, output.data(), pinned, 1006, ALONE));
  REQUIRE(std::memcmp(input.data(), output.data(), 1001) == 0);

  CHECK(USM(clEnqueueMemFillINTEL)(queue, first, input.data(), 1, 2001, ALONE));
  CHECK(USM(clEnqueueMemsetINTEL)(queue, first, 0, 2002, ALONE));
  // Intel's runtime for CPUs migrates only whole allocations, and only to the host.
  CHECK(
      USM(clEnqueueMigrateMemINTEL)(queue, shared, kBytes + 3, CL_MIGRATE_MEM_OBJECT_HOST, ALONE));
  CHECK(clFinish(queue));

  for (void* memory : {pinned, first}) CHECK(USM(clMemFreeINTEL)(context, memory));
  for (void* memory : {second, shared}) CHECK(USM(clMemBlockingFreeINTEL)(context, memory));
}
