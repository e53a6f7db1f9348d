// A sorted array of more records than memory holds. It lies on disk, with a cache of a few pages.
#pragma once

#include <algorithm>
#include <vector>

#include "storage/merge.h"

namespace xfertrace {

// Records are ordered by their first `kKeyWords` words, and equal ones as they were added.
template <Plain Record, size_t kKeyWords>
class Pages {
 public:
  using Key = std::array<int64_t, kKeyWords>;

  explicit Pages(const Workspace& workspace)
      : runs_(workspace, kKeyWords, std::min(kPageBytes, workspace.buffer_bytes / 16)),
        most_cached_(
            std::clamp<size_t>(workspace.buffer_bytes / (4 * kPageBytes), 2, kMostCached)) {}

  // Records may be added in any order, but only before the first read.
  void add(const Record& record) { runs_.add(words_of(record)); }
  // Takes over the other's records. Nothing can be added afterwards.
  void absorb(Pages& other) { runs_.absorb(other.runs_); }

  [[nodiscard]] uint64_t size() const { return runs_.size(); }

  // Valid until the next read.
  const Record& operator[](uint64_t position) {
    if (position - first_ >= page_.size()) [[unlikely]]
      turn_to_position(position);
    last_read_ = position;
    return page_[position - first_];
  }

  // How many records have a lower key.
  uint64_t count_below(const Key& key) { return count_while(key, 0); }
  // How many records have a lower or an equal key.
  uint64_t count_up_to(const Key& key) { return count_while(key, 1); }

 private:
  static constexpr size_t kPageBytes = 2048;
  // The reads for each of the traced program's threads may be on a page of their own.
  static constexpr size_t kMostCached = 1024;
  static constexpr uint32_t kNowhere = UINT32_MAX;

  struct Slot {
    size_t page;
    std::vector<Record> records;
  };

  // The last page that passes the test, or the first page if none does. Those that pass must come
  // first.
  size_t last_page(auto passes) {
    if (blocks_.empty()) {
      blocks_ = Merge(runs_).as_one_run(kWordsIn<Record>);
      slot_of_.assign(blocks_.size(), kNowhere);
    }
    return std::partition_point(blocks_.begin() + 1, blocks_.end(), passes) - blocks_.begin() - 1;
  }

  [[gnu::noinline]] uint64_t count_while(const Key& key, int order) {
    if (size() == 0) return 0;
    const auto passes = [&key, order](const int64_t* words) {
      return compare_words(words, key.data(), kKeyWords) < order;
    };
    const auto record_passes = [&](const Record& record) {
      return passes(words_of(record).data());
    };
    if (page_.empty() || !record_passes(page_.front()) || record_passes(page_.back())) {
      turn_to(last_page([&](const Block& block) { return passes(block.key.data()); }));
    }
    return first_ + (std::ranges::partition_point(page_, record_passes) - page_.begin());
  }

  // Chooses the slot for a page. A sequential reader reuses one slot, which then stays in the
  // processor's cache.
  uint32_t free_slot(size_t page) {
    const bool goes_on =
        !page_.empty() && page == slots_[slot_].page + 1 && last_read_ + 1 == first_ + page_.size();
    if (!goes_on && slots_.size() < most_cached_) {
      slots_.emplace_back();
      return slots_.size() - 1;
    }
    // Otherwise eviction is random. With least-recently-used eviction, readers that take turns
    // would each evict the next one's page.
    const uint32_t slot = goes_on ? slot_ : hash_of(std::array{++evictions_}) % slots_.size();
    slot_of_[slots_[slot].page] = kNowhere;
    return slot;
  }

  void load(size_t page, Slot& slot) {
    const Block& block = blocks_[page];
    const uint64_t end = page + 1 < blocks_.size() ? blocks_[page + 1].position : size();
    block.read(bytes_);
    unpacker_.reset(kWordsIn<Record>);
    slot.page = page;
    slot.records.resize(end - block.position);
    const char* at = bytes_.data();
    for (Record& record : slot.records) {
      at = unpacker_.unpack(at);
      record = record_at<Record>(unpacker_.words());
    }
  }

  [[gnu::noinline]] void turn_to_position(uint64_t position) {
    turn_to(last_page([position](const Block& block) { return block.position <= position; }));
  }

  void turn_to(size_t page) {
    if (slot_of_[page] == kNowhere) {
      const uint32_t slot = free_slot(page);
      load(page, slots_[slot]);
      slot_of_[page] = slot;
    }
    slot_ = slot_of_[page];
    page_ = slots_[slot_].records;
    first_ = blocks_[page].position;
  }

  Runs runs_;
  size_t most_cached_;
  std::vector<Block> blocks_;
  std::vector<uint32_t> slot_of_;
  std::vector<Slot> slots_;
  int64_t evictions_ = 0;
  std::vector<char> bytes_;
  Packer unpacker_;

  // The open page, its slot, and the position of its first record.
  std::span<const Record> page_;
  uint32_t slot_ = 0;
  uint64_t first_ = 0;
  uint64_t last_read_ = 0;
};

}  // namespace xfertrace
