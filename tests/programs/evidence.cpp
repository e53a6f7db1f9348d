// What the recorder gathers for findings and post-mortems. It runs on any driver.
#include <sys/mman.h>

#include <cstdlib>
#include <thread>
#include <vector>

#include "cuda_driver.h"
#include "scenario.h"

namespace {

constexpr size_t kBytes = size_t{8} << 20U;

CUdeviceptr start(CUdevice ordinal = 0) {
  start_driver(ordinal);
  CUdeviceptr device = 0;
  CHECK(CU(cuMemAlloc)(&device, 32 * kBytes));
  return device;
}

void hashed() {
  const CUdeviceptr device = start();
  std::vector<char> text(300'000);
  for (size_t i = 0; i < text.size(); ++i) text[i] = static_cast<char>(i % 251);
  CHECK(CU(cuMemcpyHtoD)(device, text.data(), text.size()));
  const CUDA_MEMCPY2D column{.srcMemoryType = CU_MEMORYTYPE_HOST,
                             .srcHost = text.data(),
                             .srcPitch = 100,
                             .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                             .dstDevice = device,
                             .dstPitch = 3,
                             .WidthInBytes = 3,
                             .Height = 3000};
  CHECK(CU(cuMemcpy2D)(&column));
  CHECK(CU(cuMemcpyDtoH)(text.data(), device, 1000));
  // The stand-in never looks at the pointer, so only the recorder could fault.
  CHECK(CU(cuMemcpyHtoD)(device, reinterpret_cast<void*>(4096), 1001));
}

void narrow_link() {
  const CUdeviceptr device = start(1);
  void* host = nullptr;
  CHECK(CU(cuMemAllocHost)(&host, kBytes));
  for (size_t piece = 0; piece < 32; ++piece)
    CHECK(CU(cuMemcpyHtoD)(device + piece * kBytes, host, kBytes));
}

void host_function() {
  start_driver();
  bool has_run = false;
  CHECK(CU(cuLaunchHostFunc)(
      nullptr, [](void* flag) { *static_cast<bool*>(flag) = true; }, &has_run));
  CHECK(CU(cuStreamSynchronize)(nullptr));
  REQUIRE(has_run);
}

void zero_copy() {
  start();
  void* host = nullptr;
  CUdeviceptr seen = 0;
  CHECK(CU(cuMemAllocHost)(&host, kBytes));
  CHECK(CU(cuMemHostGetDevicePointer)(&seen, host, 0));
}

void leaking_events() {
  start();
  for (int step = 0; step < 50; ++step) {
    CUevent kept = nullptr;
    CUevent destroyed = nullptr;
    CHECK(CU(cuEventCreate)(&kept, 0));
    CHECK(CU(cuEventCreate)(&destroyed, 0));
    CHECK(CU(cuEventRecord)(destroyed, nullptr));
    CHECK(CU(cuEventDestroy)(destroyed));
  }
  std::abort();
}

void* registered(void* block, size_t offset) {
  CHECK(CU(cuMemHostRegister)(static_cast<char*>(block) + offset, kBytes - offset, 0));
  return block;
}

void misusing() {
  const CUdeviceptr device = start();
  void* shrunk = std::realloc(registered(std::malloc(kBytes), 0), kBytes - 64);
  CHECK(CU(cuMemHostUnregister)(shrunk));
  auto* mapped = static_cast<char*>(
      mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  munmap(registered(mapped, 0), kBytes);
  CHECK(CU(cuMemHostUnregister)(mapped));

  void* pinned = nullptr;
  CHECK(CU(cuMemAllocHost)(&pinned, 32 * kBytes));
  for (int i = 0; i < 8; ++i) CHECK(CU(cuMemcpyHtoDAsync)(device, pinned, 32 * kBytes, nullptr));
  CHECK(CU(cuMemFreeHost)(pinned));
  CHECK(CU(cuCtxSynchronize)());
  std::free(registered(std::malloc(kBytes), 4096));
  std::free(shrunk);
}

void careful() {
  const CUdeviceptr device = start();
  std::vector<std::thread> threads(4);
  for (std::thread& thread : threads) {
    thread = std::thread([] {
      for (int i = 0; i < 20'000; ++i)
        std::vector<std::string>(3, std::string(100 + i % 1000, 'x'));
    });
  }
  for (int i = 0; i < 20; ++i) {
    void* block = registered(std::malloc(kBytes), 0);
    CHECK(CU(cuMemcpyHtoDAsync)(device, block, kBytes, nullptr));
    CHECK(CU(cuStreamSynchronize)(nullptr));
    CHECK(CU(cuMemHostUnregister)(block));
    std::free(block);
  }
  for (std::thread& thread : threads) thread.join();
}

}  // namespace

int main(int argc, char** argv) {
  return run_scenario(
      argc, argv,
      {SCENARIO(hashed), SCENARIO(narrow_link), SCENARIO(host_function), SCENARIO(zero_copy),
       SCENARIO(leaking_events), SCENARIO(misusing), SCENARIO(careful)});
}
