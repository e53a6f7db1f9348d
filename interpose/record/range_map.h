#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

namespace xfertrace {

template <class Pointer>
uintptr_t address_of(Pointer* pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

// Maps address ranges, or handles as ranges of one byte, to small values. Every copy looks
// something up here, so readers take no lock: they search a sorted array and check a sequence
// number afterwards.
template <class Value>
class RangeMap {
 public:
  struct alignas(uint64_t) Range {
    uintptr_t start;
    uintptr_t end;
    Value value;
  };

  [[nodiscard]] std::optional<Range> find_range(uintptr_t address) const {
    const uint64_t before = sequence_.load(std::memory_order_acquire);
    if (before % 2 == 0) {
      const std::optional<Range> found = search(address);
      if (sequence_.load(std::memory_order_acquire) == before) return found;
    }
    const std::lock_guard lock(mutex_);
    return search(address);
  }

  [[nodiscard]] std::optional<Value> find(uintptr_t address) const {
    const std::optional<Range> range = find_range(address);
    return range ? std::optional(range->value) : std::nullopt;
  }

  // Whatever the new range overlaps is stale, and goes.
  void insert(uintptr_t start, size_t bytes, const Value& value) {
    const Range range{start, start + std::max<size_t>(bytes, 1), value};
    const std::lock_guard lock(mutex_);
    const auto [first, last] = overlapping(range.start, range.end);
    replace(first, last, &range);
  }

  // Removes and returns the ranges that overlap the given one.
  std::vector<Range> erase(uintptr_t start, size_t bytes = 1) {
    const std::lock_guard lock(mutex_);
    const auto [first, last] = overlapping(start, start + bytes);
    std::vector<Range> erased = copy_of(first, last);
    replace(first, last, nullptr);
    return erased;
  }

  [[nodiscard]] std::vector<Range> all() const {
    const std::lock_guard lock(mutex_);
    return copy_of(0, size_);
  }

 private:
  static constexpr size_t kWords = sizeof(Range) / sizeof(uint64_t);
  using Words = std::array<uint64_t, kWords>;
  using Slot = std::array<std::atomic<uint64_t>, kWords>;

  static Range load(const Slot& slot) {
    Words words{};
    for (size_t i = 0; i < kWords; ++i) words[i] = slot[i].load(std::memory_order_acquire);
    return std::bit_cast<Range>(words);
  }

  static void store(Slot& slot, const Range& range) {
    const auto words = std::bit_cast<Words>(range);
    for (size_t i = 0; i < kWords; ++i) slot[i].store(words[i], std::memory_order_release);
  }

  // The number of ranges that start at or before `address`.
  [[nodiscard]] size_t rank(uintptr_t address) const {
    size_t high = size_;  // read first: the array only grows, and before the size does
    const Slot* slots = slots_;
    size_t low = 0;
    while (low < high) {
      const size_t middle = (low + high) / 2;
      if (slots[middle][0].load(std::memory_order_acquire) <= address) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  [[nodiscard]] std::optional<Range> search(uintptr_t address) const {
    const size_t count = rank(address);
    if (count == 0) return std::nullopt;
    const Range range = load(slots_[count - 1]);
    return address < range.end ? std::optional(range) : std::nullopt;
  }

  [[nodiscard]] std::pair<size_t, size_t> overlapping(uintptr_t start, uintptr_t end) const {
    const size_t first = rank(start) - (search(start) ? 1 : 0);
    return {first, std::max(first, rank(end - 1))};
  }

  [[nodiscard]] std::vector<Range> copy_of(size_t first, size_t last) const {
    std::vector<Range> ranges;
    for (size_t i = first; i < last; ++i) ranges.push_back(load(slots_[i]));
    return ranges;
  }

  void grow() {
    const size_t size = size_;
    std::vector<Slot>& larger = storage_.emplace_back(std::max<size_t>(64, 2 * size));
    for (size_t i = 0; i < size; ++i) store(larger[i], load(slots_[i]));
    slots_ = larger.data();
  }

  void replace(size_t first, size_t last, const Range* with) {
    const size_t size = size_;
    if (storage_.empty() || size == storage_.back().size()) grow();
    Slot* slots = slots_;
    const size_t tail = first + (with != nullptr ? 1 : 0);
    ++sequence_;
    if (tail > last) {
      for (size_t i = size; i > last; --i) store(slots[i], load(slots[i - 1]));
    } else if (tail < last) {
      for (size_t i = last; i < size; ++i) store(slots[i - (last - tail)], load(slots[i]));
    }
    if (with != nullptr) store(slots[first], *with);
    size_ = size + tail - last;
    ++sequence_;
  }

  mutable std::mutex mutex_;
  std::atomic<uint64_t> sequence_{0};  // odd while the array changes
  std::atomic<size_t> size_{0};
  std::atomic<Slot*> slots_{nullptr};
  std::vector<std::vector<Slot>> storage_;  // outgrown arrays stay: a reader may still be in one
};

}  // namespace xfertrace
