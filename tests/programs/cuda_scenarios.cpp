// Uses of the stand-in CUDA driver beyond the forms of copy.
#include <array>
#include <thread>
#include <vector>

#include "cuda_driver.h"
#include "scenario.h"

namespace {

std::array<char, 8192> host;

CUdeviceptr allocate() {
  CUdeviceptr device = 0;
  CHECK(CU(cuMemAlloc)(&device, host.size()));
  return device;
}

void launch(unsigned microseconds, CUstream stream) {
  CUfunction kernel = nullptr;
  CHECK(CU(cuModuleGetFunction)(&kernel, nullptr, "spin"));
  CHECK(CU(cuLaunchKernel)(kernel, microseconds, 2, 1, 32, 1, 1, 0, stream, nullptr, nullptr));
}

void peers() {
  CUcontext first = start_driver(0);
  const CUdeviceptr one = allocate();
  CUcontext second = start_driver(1);
  const CUdeviceptr two = allocate();
  CHECK(CU(cuMemcpyHtoD)(two, host.data(), 1000));
  COPIED({"HtoD", "pageable", host.data(), two, 1000});
  CHECK(CU(cuMemcpyPeer)(one, first, two, second, 1001));
  COPIED({"PtoP", "", two, one, 1001});
  CHECK(CU(cuMemcpy)(two, one, 1002));
  COPIED({"PtoP", "", one, two, 1002});
  CUDA_MEMCPY3D_PEER box{.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                         .srcDevice = one,
                         .srcPitch = 64,
                         .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                         .dstDevice = two,
                         .WidthInBytes = 32,
                         .Height = 4,
                         .Depth = 2};
  CHECK(CU(cuMemcpy3DPeer)(&box));
  COPIED({"PtoP", "", one, two, 256, {32, 4, 2, 64, 256, 32, 128, 8}});
}

void waiting() {
  start_driver();
  const CUdeviceptr device = allocate();
  CUstream blocking = nullptr;
  CUstream busy = nullptr;
  CUstream other = nullptr;
  CUevent done = nullptr;
  CHECK(CU(cuStreamCreate)(&blocking, 0));
  CHECK(CU(cuStreamCreate)(&busy, CU_STREAM_NON_BLOCKING));
  CHECK(CU(cuStreamCreate)(&other, CU_STREAM_NON_BLOCKING));
  CHECK(CU(cuEventCreate)(&done, 0));
  constexpr unsigned kLong = 200'000;

  launch(kLong, nullptr);
  CHECK(CU(cuMemcpyDtoH)(host.data(), device, 1001));
  launch(kLong, busy);
  CHECK(CU(cuMemcpyDtoHAsync)(host.data(), device, 1002, other));
  CHECK(CU(cuEventRecord)(done, busy));
  CHECK(CU(cuStreamWaitEvent)(other, done, 0));
  CHECK(CU(cuMemcpyDtoHAsync)(host.data(), device, 1003, other));
  launch(kLong, blocking);
  CHECK(CU(cuMemcpyDtoH)(host.data(), device, 1004));
}

void default_streams() {
  route = "per-thread";
  const auto upload = [] {
    start_driver();
    // Some loaders ask for per-thread streams with a version from before they existed.
    const auto copy =
        reinterpret_cast<decltype(&cuMemcpyHtoD)>(find_driver_function("cuMemcpyHtoD", "", 3020));
    const CUdeviceptr device = allocate();
    for (int i = 0; i < 2; ++i) CHECK(copy(device, host.data(), 1000));
  };
  std::thread(upload).join();
  std::thread(upload).join();
}

void resolvers() {
  start_driver();
  route = "resolver";
  const auto older = reinterpret_cast<CUresult (*)(const char*, void**, int, cuuint64_t)>(
      find_driver_function("cuGetProcAddress", "", 11030));
  void* found = &found;
  CHECK(older("", &found, 0, 0));
  REQUIRE(found == nullptr);
  CHECK(older("cuMemcpyHtoD", &found, 13010, 0));
  const CUdeviceptr device = allocate();
  CHECK(reinterpret_cast<decltype(&cuMemcpyHtoD)>(found)(device, host.data(), 1000));
  CHECK(older("cuMemcpyHtoD", &found, 14000, 0));
  CHECK(reinterpret_cast<CUresult (*)(size_t, CUdeviceptr, const void*)>(found)(1001, device,
                                                                                host.data()));
}

void reset() {
  start_driver();
  CHECK(CU(cuMemHostRegister)(host.data(), host.size(), 0));
  CHECK(CU(cuDevicePrimaryCtxReset)(0));
  const CUdeviceptr device = allocate();
  CHECK(CU(cuMemcpyHtoD)(device, host.data(), 1000));
  COPIED({"HtoD", "pageable", host.data(), device, 1000});
}

void managed() {
  start_driver();
  const CUdeviceptr device = allocate();
  CUdeviceptr shared = 0;
  CHECK(CU(cuMemAllocManaged)(&shared, 4096, CU_MEM_ATTACH_GLOBAL));
  CHECK(CU(cuMemcpy)(device, shared, 1000));
  COPIED({"HtoD", "managed", shared, device, 1000});
  CHECK(CU(cuMemcpyHtoD)(shared, host.data(), 1001));
  COPIED({"HtoD", "pageable", host.data(), shared, 1001});
}

void notified() {
  start_driver(1);
  const CUdeviceptr device = allocate();
  CHECK(CU(cuMemcpyHtoD)(device, host.data(), 4096));
  launch(5, nullptr);
  const CUDA_MEMCPY2D column{.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                             .srcDevice = device,
                             .srcPitch = 64,
                             .dstMemoryType = CU_MEMORYTYPE_HOST,
                             .dstHost = host.data(),
                             .dstPitch = 4,
                             .WidthInBytes = 4,
                             .Height = 10};
  CHECK(CU(cuMemcpy2D)(&column));
  CHECK(CU(cuMemFree)(device));
}

void no_copies() {
  start_driver();
  launch(1, nullptr);
}

}  // namespace

int main(int argc, char** argv) {
  return run_scenario(
      argc, argv,
      {SCENARIO(peers), SCENARIO(waiting), SCENARIO(default_streams), SCENARIO(resolvers),
       SCENARIO(reset), SCENARIO(managed), SCENARIO(notified), SCENARIO(no_copies)});
}
