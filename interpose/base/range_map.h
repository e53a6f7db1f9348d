#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstdint>
#include <forward_list>
#include <mutex>
#include <new>
#include <optional>
#include <vector>

namespace xfertrace {

template <class Pointer>
uintptr_t address_of(Pointer* pointer) {
  return reinterpret_cast<uintptr_t>(pointer);
}

// Maps disjoint address ranges to small values. A handle is stored as a range of one byte.
//
// Every copy looks something up here, so this is a seqlock: readers search a sorted list of sorted
// blocks without a lock, and then check that the sequence number has not changed. If it has, they
// search again under the writers' mutex. Blocks are never freed, as a reader may still be in one.
template <class Value>
class RangeMap {
 public:
  struct alignas(uint64_t) Range {
    uintptr_t start;
    uintptr_t end;
    Value value;
  };

  // Returns the highest range that overlaps the given one, if any does.
  [[nodiscard, gnu::flatten]] std::optional<Range> find_range(uintptr_t address,
                                                              size_t bytes = 1) const {
    const uint64_t before = sequence_.load(std::memory_order_acquire);
    if (before % 2 == 0) [[likely]] {
      if (const Slot* slot = search(address, bytes); slot == nullptr) {
        if (sequence_.load(std::memory_order_acquire) == before) return std::nullopt;
      } else if (const Range found = load(*slot);
                 sequence_.load(std::memory_order_acquire) == before) {
        return found;
      }
    }
    return find_locked(address, bytes);
  }

  [[nodiscard, gnu::flatten]] std::optional<Value> find(uintptr_t address) const {
    const std::optional<Range> range = find_range(address);
    return range ? std::optional(range->value) : std::nullopt;
  }

  // Any range that the new one overlaps must have been freed unnoticed, so it is removed.
  void insert(uintptr_t start, size_t bytes, const Value& value) {
    const Range range{start, start + std::max<size_t>(bytes, 1), value};
    const Change change(*this);
    remove_overlapping(range.start, range.end);
    add(range);
  }

  // Removes and returns the ranges that overlap the given one.
  std::vector<Range> erase(uintptr_t start, size_t bytes = 1) {
    const Change change(*this);
    return remove_overlapping(start, start + bytes);
  }

  [[nodiscard]] std::vector<Range> all() const {
    const std::lock_guard lock(mutex_);
    std::vector<Range> ranges;
    for (size_t index = 0; index < block_count_; ++index) {
      const Block& block = block_at(index);
      for (size_t i = 0; i < block.size; ++i) ranges.push_back(load(block.slots[i]));
    }
    return ranges;
  }

  // Makes the map usable in a forked child, and must be called while the child has only one thread.
  // Returns false if another thread was changing the map at the fork, which leaves it inconsistent.
  bool adopt_after_fork() {
    // The mutex may be locked by a thread that does not exist in the child, so it is made anew.
    new (&mutex_) std::mutex();
    return sequence_ % 2 == 0;
  }

 private:
  static constexpr size_t kBlockSize = 64;
  static constexpr size_t kWords = sizeof(Range) / sizeof(uint64_t);
  using Words = std::array<uint64_t, kWords>;
  using Slot = std::array<std::atomic<uint64_t>, kWords>;

  static Range load(const Slot& slot) {
    // Unrolling keeps the words in registers. Otherwise they are stored singly and loaded back in
    // pairs, which stalls the processor.
    Words words{};
#pragma GCC unroll 16
    for (size_t i = 0; i < kWords; ++i) words[i] = slot[i].load(std::memory_order_acquire);
    return std::bit_cast<Range>(words);
  }

  static void store(Slot& slot, const Range& range) {
    const auto words = std::bit_cast<Words>(range);
    for (size_t i = 0; i < kWords; ++i) slot[i].store(words[i], std::memory_order_release);
  }

  struct Block {
    std::atomic<size_t> size{0};
    std::array<Slot, kBlockSize> slots{};
  };

  class Change {
   public:
    explicit Change(RangeMap& map) : lock_(map.mutex_), sequence_(map.sequence_) { ++sequence_; }
    Change(const Change&) = delete;
    Change& operator=(const Change&) = delete;
    ~Change() { ++sequence_; }

   private:
    std::lock_guard<std::mutex> lock_;
    std::atomic<uint64_t>& sequence_;
  };

  // The place at which a range with a given start would be inserted: in the block with this
  // `index`, after the first `before` ranges.
  struct Position {
    size_t index;
    Block* block;
    size_t before;
  };

  // How many of the first `count` items start at or before `address`.
  static size_t rank(size_t count, uintptr_t address, const auto& slot_at) {
    size_t low = 0;
    while (low < count) {
      const size_t middle = (low + count) / 2;
      if (slot_at(middle)[0].load(std::memory_order_acquire) <= address) {
        low = middle + 1;
      } else {
        count = middle;
      }
    }
    return low;
  }

  [[nodiscard]] Block& block_at(size_t index) const { return *list_.load()[index].load(); }

  [[nodiscard]] Position locate(uintptr_t address) const {
    const size_t count = block_count_;  // read first: the list grows before the count does
    if (count == 0) return {0, nullptr, 0};
    const auto first_of = [this](size_t i) -> const Slot& { return block_at(i).slots[0]; };
    const size_t index = std::max<size_t>(rank(count, address, first_of), 1) - 1;
    Block& block = block_at(index);
    const auto slot_at = [&block](size_t i) -> const Slot& { return block.slots[i]; };
    return {index, &block, rank(block.size, address, slot_at)};
  }

  [[nodiscard]] const Slot* search(uintptr_t address, size_t bytes) const {
    const Position at = locate(address + bytes - 1);
    if (at.before == 0) return nullptr;
    const Slot& slot = at.block->slots[at.before - 1];
    const uintptr_t end = slot[1].load(std::memory_order_acquire);
    return address < end ? &slot : nullptr;
  }

  [[nodiscard, gnu::noinline]] std::optional<Range> find_locked(uintptr_t address,
                                                                size_t bytes) const {
    const std::lock_guard lock(mutex_);
    const Slot* slot = search(address, bytes);
    return slot != nullptr ? std::optional(load(*slot)) : std::nullopt;
  }

  std::vector<Range> remove_overlapping(uintptr_t start, uintptr_t end) {
    std::vector<Range> removed;
    for (Position at = locate(end - 1); at.before > 0; at = locate(end - 1)) {
      Block& block = *at.block;
      const Range last = load(block.slots[at.before - 1]);
      if (last.end <= start) break;
      removed.push_back(last);
      for (size_t i = at.before; i < block.size; ++i)
        store(block.slots[i - 1], load(block.slots[i]));
      if (--block.size == 0) remove_block(at.index);
    }
    return removed;
  }

  void add(const Range& range) {
    Position at = locate(range.start);
    if (at.block == nullptr) {
      at.block = &add_block(0);
    } else if (at.block->size == kBlockSize) {
      constexpr size_t kHalf = kBlockSize / 2;
      Block& upper = add_block(at.index + 1);
      for (size_t i = 0; i < kHalf; ++i) store(upper.slots[i], load(at.block->slots[kHalf + i]));
      upper.size = at.block->size = kHalf;
      at = locate(range.start);
    }
    Block& block = *at.block;
    for (size_t i = block.size; i > at.before; --i) store(block.slots[i], load(block.slots[i - 1]));
    store(block.slots[at.before], range);
    ++block.size;
  }

  Block& add_block(size_t index) {
    const size_t count = block_count_;
    if (lists_.empty() || count == lists_.back().size()) {
      auto& longer = lists_.emplace_back(std::max<size_t>(4, 2 * count));
      for (size_t i = 0; i < count; ++i) longer[i] = &block_at(i);
      list_ = longer.data();
    }
    // remove_block() parks an emptied block just past the end of the list, so reuse one if it is
    // there.
    std::atomic<Block*>* list = list_;
    Block* block = list[count] != nullptr ? list[count].load() : &blocks_.emplace_front();
    for (size_t i = count; i > index; --i) list[i].store(list[i - 1], std::memory_order_release);
    list[index] = block;
    ++block_count_;
    return *block;
  }

  void remove_block(size_t index) {
    std::atomic<Block*>* list = list_;
    Block* block = list[index];
    const size_t count = --block_count_;
    for (size_t i = index; i < count; ++i) list[i].store(list[i + 1], std::memory_order_release);
    list[count] = block;
  }

  mutable std::mutex mutex_;
  std::atomic<uint64_t> sequence_{0};  // odd during a change
  std::atomic<size_t> block_count_{0};
  std::atomic<std::atomic<Block*>*> list_{nullptr};
  std::vector<std::vector<std::atomic<Block*>>> lists_;
  std::forward_list<Block> blocks_;
};

}  // namespace xfertrace
