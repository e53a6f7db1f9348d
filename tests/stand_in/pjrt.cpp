// A PJRT plugin that copies as XLA's does: later, on a thread of its own, and through a pinned
// buffer. The structures are written out here, so that they check the recorder's.
#include <cuda.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <thread>
#include <utility>
#include <vector>

namespace {

// Arguments begin with their size and a list of extensions.
using Words = uintptr_t*;

constexpr size_t kBytes = size_t{1} << 24U;
constexpr size_t kItem = 4;

struct Plugin {
  CUdeviceptr device = 0;
  char* pinned = nullptr;
  std::vector<std::function<void()>> work;
};

Plugin& plugin() {
  static Plugin own = [] {
    Plugin made;
    cuMemAlloc_v2(&made.device, kBytes);
    cuMemAllocHost_v2(reinterpret_cast<void**>(&made.pinned), kBytes);
    return made;
  }();
  return own;
}

// The array has one axis.
void* buffer_from_host_buffer(Words given) {
  const auto* data = reinterpret_cast<const char*>(given[3]);
  const size_t count = *reinterpret_cast<const int64_t*>(given[5]);
  const size_t stride = given[8] != 0 ? *reinterpret_cast<const int64_t*>(given[7]) : kItem;
  plugin().work.emplace_back([=] {
    char* pinned = plugin().pinned;
    if (stride == kItem) std::memcpy(pinned, data, count * kItem);
    for (size_t at = 0; stride != kItem && at < count; ++at) {
      std::memcpy(pinned + (at * kItem), data + (at * stride), kItem);
    }
    // XLA too can make the two steps on different threads.
    std::thread(cuMemcpyHtoDAsync_v2, plugin().device, pinned, count * kItem, nullptr).join();
  });
  return nullptr;
}

// An array that is already on the host has no buffer here, and needs no copy.
void* to_host_buffer(Words given) {
  auto* target = reinterpret_cast<void*>(given[4]);
  const size_t bytes = given[5];
  given[6] = 1;
  if (given[2] == 0) return nullptr;
  plugin().work.emplace_back([=] {
    cuMemcpyDtoHAsync_v2(plugin().pinned, plugin().device, bytes, nullptr);
    cuStreamSynchronize(nullptr);
    std::memcpy(target, plugin().pinned, bytes);
  });
  return nullptr;
}

void* on_ready(Words given) {
  const auto callback = reinterpret_cast<void (*)(void*, uintptr_t)>(given[3]);
  plugin().work.emplace_back(std::bind_front(callback, nullptr, given[4]));
  return nullptr;
}

}  // namespace

// Uploads zeros that no one asked for, as XLA does a compiled program's constants.
extern "C" void upload_constant(size_t bytes) {
  plugin().work.emplace_back([=] {
    std::memset(plugin().pinned, 0, bytes);
    cuMemcpyHtoDAsync_v2(plugin().device, plugin().pinned, bytes, nullptr);
  });
}

extern "C" void finish_work() {
  std::thread([] {
    for (const auto& step : std::exchange(plugin().work, {})) step();
  }).join();
}

// NOLINTNEXTLINE(readability-identifier-naming): PJRT's name.
extern "C" const void* GetPjrtApi() {
  static struct {
    size_t size = sizeof(*this);
    std::array<size_t, 3> unused{};
    int major_version = 0, minor_version = 115;
    std::array<void* (*)(Words), 138> functions{};
  } table;
  table.functions[9] = on_ready;
  table.functions[22] = buffer_from_host_buffer;
  table.functions[70] = to_host_buffer;
  if (const char* major = std::getenv("STAND_IN_PJRT_MAJOR")) table.major_version = *major - '0';
  plugin();
  return &table;
}
