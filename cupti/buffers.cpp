#include "buffers.h"

#include <sys/mman.h>

#include <array>
#include <atomic>

#include "record/writer.h"

namespace xfertrace::cupti {
namespace {

struct BufferPool {
  std::array<std::atomic<uint8_t*>, 4> ready{};
};

auto& ready() { return ProcessLocal<BufferPool>::get().ready; }

uint8_t* make_buffer() {
  void* buffer = mmap(nullptr, kBufferSize, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  return buffer != MAP_FAILED ? static_cast<uint8_t*>(buffer) : nullptr;
}

}  // namespace

void prepare_spare_buffer() {
  for (const std::atomic<uint8_t*>& slot : ready()) {
    if (slot.load(std::memory_order_relaxed) != nullptr) return;
  }
  const uint64_t start = now();
  return_buffer(make_buffer());
  emit_stall(pb::Stall::Reason::DEVICE_TIMING, start);
}

uint8_t* take_buffer() {
  for (std::atomic<uint8_t*>& slot : ready()) {
    if (uint8_t* buffer = slot.exchange(nullptr)) return buffer;
  }
  return make_buffer();
}

void return_buffer(uint8_t* buffer) {
  if (buffer == nullptr) return;
  for (std::atomic<uint8_t*>& slot : ready()) {
    uint8_t* empty = nullptr;
    if (slot.compare_exchange_strong(empty, buffer)) return;
  }
  munmap(buffer, kBufferSize);
}

}  // namespace xfertrace::cupti
