// hot_path copy|kernel|fresh COUNT DEPTH: that many calls that do not wait, under that many frames.
// With "fresh", no two copies have the same host address.
#include <sys/mman.h>

#include <functional>

#include "cuda_driver.h"

namespace {

[[gnu::noinline]] void descend(long frames, const std::function<void()>& work) {
  if (frames == 0) return work();
  descend(frames - 1, work);
  asm volatile("");  // prevents a tail call, which would add no frame
}

}  // namespace

int main(int argc, char** argv) {
  REQUIRE(argc == 4);
  const std::string kind = argv[1];
  const long count = std::strtol(argv[2], nullptr, 10);
  constexpr size_t kBytes = 64;
  start_driver();
  CUstream stream = nullptr;
  CUdeviceptr device = 0;
  CHECK(CU(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING));
  CHECK(CU(cuMemAlloc)(&device, kBytes));
  const auto* host = static_cast<const char*>(
      mmap(nullptr, count * kBytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  const auto copy = CU(cuMemcpyHtoDAsync);
  const auto launch = CU(cuLaunchKernel);
  const bool launches = kind == "kernel";
  const size_t stride = kind == "fresh" ? kBytes : 0;
  descend(std::strtol(argv[3], nullptr, 10), [&] {
    for (long i = 0; i < count; ++i) {
      CHECK(launches ? launch(nullptr, 0, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr)
                     : copy(device, host + i * stride, kBytes, stream));
    }
  });
}
