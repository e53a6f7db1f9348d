// Times memcpy in a process that has pinned memory: host_copies [REPEATS]
// Run it with and without the recorder, in turn.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "../../programs/opencl_device.h"

namespace {

// The least of many rounds, which leaves out the time that other processes took.
double nanoseconds_each(char* target, const char* source, size_t bytes, long repeats) {
  const volatile size_t unknown_size = bytes;
  double least = 1e18;
  for (int round = 0; round < 30; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (long index = 0; index < repeats; ++index) std::memcpy(target, source, unknown_size);
    const std::chrono::duration<double, std::nano> time = std::chrono::steady_clock::now() - start;
    least = std::min(least, time.count() / static_cast<double>(repeats));
  }
  return least;
}

}  // namespace

int main(int argc, char** argv) {
  constexpr size_t kLarge = size_t{64} << 10U;
  const long repeats = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 1'000'000;
  const Device device;
  cl_mem buffer = device.buffer(kLarge, CL_MEM_ALLOC_HOST_PTR);
  auto* pinned = static_cast<char*>(clEnqueueMapBuffer(device.queue, buffer, CL_TRUE, CL_MAP_WRITE,
                                                       0, kLarge, 0, nullptr, nullptr, nullptr));
  REQUIRE(pinned != nullptr);
  std::vector<char> heap(2 * kLarge);
  const long few = std::max(repeats / 1000, 1L);
  std::printf("32 B: %.2f ns\n", nanoseconds_each(heap.data(), &heap[kLarge], 32, repeats));
  std::printf("64 KiB: %.0f ns\n", nanoseconds_each(heap.data(), &heap[kLarge], kLarge, few));
  std::printf("64 KiB to pinned: %.0f ns\n", nanoseconds_each(pinned, heap.data(), kLarge, few));
}
