#include "tables/buffers.h"

#include <algorithm>

namespace xfertrace::tables {
namespace {

constexpr size_t kMostRanges = size_t{1} << 16U;
constexpr size_t kMostSlots = 256;

}  // namespace

// An allocator hands out freed memory again, so to overlap an earlier range is not enough. The copy
// must also start where that does, or have the same memory on the device. To only touch a range, it
// must come from the same stack as well, since separate arrays can lie side by side.
HostBuffers::Ranges::iterator HostBuffers::find(const CopyRow& row, int64_t start, int64_t end) {
  auto range = by_start_.upper_bound(start);
  if (range != by_start_.begin() && std::prev(range)->second.end >= start) --range;
  for (; range != by_start_.end() && range->first <= end; ++range) {
    const Range& known = range->second;
    const bool has_same_partner = known.device_memory == row.copy.device_memory();
    const bool overlaps = range->first < end && start < known.end;
    if (range->first == start || (overlaps && has_same_partner)) return range;
    if (has_same_partner && known.stack == row.stack && !known.is_block) return range;
  }
  return by_start_.end();
}

int64_t HostBuffers::of(const CopyRow& row, int64_t block_bytes) {
  int64_t start = row.array_address();
  int64_t end = start;
  add_to(end, std::max<int64_t>({row.copy.bytes, block_bytes, 1}));
  Range own{end, 0, row.stack, row.copy.device_memory(), block_bytes != 0};
  auto found = find(row, start, end);
  // A block of another size at the same address was allocated anew.
  if (found != by_start_.end() && own.is_block && found->second.is_block &&
      (found->first != start || found->second.end != end)) {
    found = by_start_.end();
  }
  if (found == by_start_.end()) {
    own.id = ++count_;
  } else {
    own.id = found->second.id;
    own.is_block = own.is_block || found->second.is_block;
    own.end = std::max(end, found->second.end);
    const auto next = std::next(found);
    if (found->first <= start && (next == by_start_.end() || next->first >= own.end)) {
      return (found->second = own).id;
    }
    start = std::min(start, found->first);
  }
  auto first = by_start_.lower_bound(start);
  if (first != by_start_.begin() && std::prev(first)->second.end > start) --first;
  by_start_.erase(first, by_start_.lower_bound(own.end));
  if (by_start_.size() == kMostRanges) by_start_.clear();
  by_start_.emplace(start, own);
  return own.id;
}

int64_t DeviceSlots::of(int64_t memory, int64_t allocation_stack, int64_t time) {
  std::vector<Occupant>& slots = by_stack_[allocation_stack];
  auto slot = std::ranges::find(slots, memory, &Occupant::memory);
  if (slot == slots.end()) {
    slot = std::ranges::find_if(slots, [time](Occupant one) { return one.released <= time; });
    if (slot == slots.end() && slots.size() == kMostSlots) return 0;
    if (slot == slots.end()) slot = slots.emplace(slot);
    *slot = {memory, definitions_.release_of(memory)};
  }
  return slot - slots.begin() + 1;
}

}  // namespace xfertrace::tables
