// Sums by key, in bounded memory.
#pragma once

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "storage/scratch.h"
#include "storage/words.h"

namespace xfertrace {

// A `Row` has a `key`, and starts with zeros. When there are too many rows they are all passed on,
// so a key can come out more than once.
template <Plain Row>
class Totals {
 public:
  using Key = decltype(Row::key);
  using Taker = std::function<void(const Row&)>;

  Totals(const Workspace& workspace, Taker take)
      : most_rows_(std::clamp<size_t>(2 * workspace.buffer_bytes / sizeof(Row), 2, kNumberMask)),
        take_(std::move(take)) {}

  // Valid until the next call.
  Row& operator[](const Key& key) { return at(key, hash_of(key)); }

  Row& at(const Key& key, uint64_t hash) {
    for (uint64_t index = hash;; ++index) {
      const uint32_t slot = slots_[index & mask_];
      if (slot == 0) [[unlikely]]
        return insert(key);
      if ((slot ^ tag_of(hash)) > kNumberMask) continue;
      Row& row = rows_[(slot & kNumberMask) - 1];
      if (are_same(row.key, key)) return row;
    }
  }

  // Some time before `at`, these two in turn spare it the waits for memory.
  void fetch_slot(uint64_t hash) const { __builtin_prefetch(&slots_[hash & mask_]); }
  void fetch_row(uint64_t hash) const {
    const uint32_t number = slots_[hash & mask_] & kNumberMask;
    if (number != 0) __builtin_prefetch(&rows_[number - 1]);
  }

  void flush() {
    for (const Row& row : rows_) take_(row);
    rows_.clear();
    std::ranges::fill(slots_, 0);
  }

 private:
  // A slot has a row's number, from 1, and above that a part of its hash.
  static constexpr uint32_t kNumberMask = (1U << 22U) - 1;

  static uint32_t tag_of(uint64_t hash) { return (hash >> 32U) & ~kNumberMask; }

  void index(size_t row) {
    const uint64_t hash = hash_of(rows_[row].key);
    uint64_t place = hash;
    while (slots_[place & mask_] != 0) ++place;
    slots_[place & mask_] = tag_of(hash) | (row + 1);
  }

  [[gnu::noinline]] Row& insert(Key key) {
    if (rows_.size() == most_rows_) flush();
    if (2 * rows_.size() >= slots_.size()) {
      slots_.assign(2 * slots_.size(), 0);
      mask_ = slots_.size() - 1;
      for (size_t row = 0; row < rows_.size(); ++row) index(row);
    }
    rows_.push_back({.key = key});
    index(rows_.size() - 1);
    return rows_.back();
  }

  // In the order in which they came. So the common ones lie together, in the processor's cache.
  std::vector<Row> rows_;
  std::vector<uint32_t> slots_ = std::vector<uint32_t>(64);
  uint64_t mask_ = slots_.size() - 1;
  size_t most_rows_;
  Taker take_;
};

}  // namespace xfertrace
