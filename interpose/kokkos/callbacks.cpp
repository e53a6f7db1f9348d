#include "kokkos/callbacks.h"

#include <algorithm>

#include "record/guarded.h"
#include "record/known_memory.h"
#include "record/labels.h"
#include "record/ranges.h"
#include "record/view_labels.h"

namespace xfertrace::kokkos {
namespace {

constexpr uint64_t kHeaderBytes = 128;

// Only its address matters, which is no NVTX domain's.
constexpr char kRegionDomain = 0;

// For a View, Kokkos reports the size of the data, and the address of the header before it. (Until
// version 3.2 it reports the data's address.) For `space.allocate` there is no header, and the
// callback looks the same.
ViewMemory memory_at(uint64_t address, uint64_t bytes) {
  // If a GPU API made the block, its size tells which of these it is.
  if (const auto block = known_memory().find_range(address)) {
    const uint64_t size = block->end - block->start;
    if (size == bytes || size == bytes + kHeaderBytes) {
      return {.start = block->start,
              .bytes = size,
              .data = block->end - bytes,
              .has_header = size != bytes,
              .is_on_device = host_memory_of(block->value.kind) != HostMemory::PINNED};
    }
  }
  // Otherwise only the memory that is data in every case gets the label. The rest could be a
  // neighbour's.
  return {.start = address, .bytes = std::max<uint64_t>(bytes, 1), .data = address + kHeaderBytes};
}

}  // namespace

void allocate_data(SpaceHandle /*space*/, const char* label, const void* pointer, uint64_t bytes) {
  if (pointer == nullptr || label == nullptr) return;
  guarded([&] { label_view(memory_at(address_of(pointer), bytes), label); });
}

void deallocate_data(SpaceHandle /*space*/, const char* /*label*/, const void* pointer,
                     uint64_t bytes) {
  if (pointer == nullptr) return;
  guarded([&] {
    const ViewMemory memory = memory_at(address_of(pointer), bytes);
    forget_labels(memory.start, memory.bytes);
  });
}

void push_region(const char* name) {
  guarded([&] { push_range(&kRegionDomain, name != nullptr ? name : "?"); });
}

void pop_region() {
  guarded([] { pop_range(&kRegionDomain); });
}

void request_tool_settings(uint32_t /*count*/, ToolSettings* settings) {
  settings->requires_global_fencing = false;
}

}  // namespace xfertrace::kokkos
