// Sorted runs of records in a scratch file, for merge.h.
//
// A trace's records are mostly a few sorted sequences, interleaved. So a record is appended to the
// first of a few open runs that it can follow. Only those that fit none are sorted in memory, into
// further runs.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "storage/packing.h"
#include "storage/scratch.h"

namespace xfertrace {

using SortKey = std::array<int64_t, 4>;

// Records that can be unpacked without any before them.
struct Block {
  Scratch* scratch;
  uint64_t offset, size;
  // Of its first record: the key, and how many come before it in the run.
  SortKey key;
  uint64_t position;

  // With room for the bytes that unpacking may touch.
  void read(std::vector<char>& bytes) const;
};

class Runs {
 public:
  // A record starts with its key. A merge holds a block of each run.
  Runs(const Workspace& workspace, size_t key_words, size_t block_bytes)
      : workspace_(workspace), key_words_(key_words), block_bytes_(block_bytes) {
    scratches_.push_back(std::make_unique<Scratch>(workspace));
  }

  void add(Words record) {
    ++size_;
    if (open_ == nullptr || !is_first_fit(*open_, record)) [[unlikely]] {
      open_ = first_fit(record);
      if (open_ == nullptr) return add_unsorted(record);
    }
    append(*open_, record);
  }

  // Ends the adding, with all of the other's records.
  void absorb(Runs& other);

  [[nodiscard]] uint64_t size() const { return size_; }

 private:
  friend class Merge;

  struct Run {
    Packer last;
    std::vector<Block> blocks;
    uint64_t size = 0;
    // The block that is being written, and how far.
    std::vector<char> bytes;
    size_t at = 0, end = 0;
  };
  struct Unsorted {
    SortKey key;
    size_t words, offset;
  };

  [[nodiscard]] int compare(const int64_t* a, const int64_t* b) const {
    return compare_words(a, b, key_words_);
  }

  // A run's last key only grows. So of equal records, a later one never goes to an earlier run.
  [[nodiscard]] bool is_first_fit(const Run& run, Words record) const {
    return compare(run.last.words(), record.data()) <= 0 &&
           (&run == runs_.data() || compare((&run - 1)->last.words(), record.data()) > 0);
  }

  void append(Run& run, Words record) {
    if (run.at + Packer::most_bytes(record.size()) > run.end) [[unlikely]]
      begin_block(run, record);
    run.at = run.last.pack(record, &run.bytes[run.at]) - run.bytes.data();
    ++run.size;
  }

  [[nodiscard]] SortKey key_of(Words record) const;
  Run* first_fit(Words record);
  void begin_block(Run& run, Words record);
  void end_block(Run& run);
  void add_unsorted(Words record);
  void sort_unsorted();
  void end_adding();

  const Workspace& workspace_;
  size_t key_words_, block_bytes_;
  // The first is written to.
  std::vector<std::unique_ptr<Scratch>> scratches_;
  uint64_t size_ = 0;
  // The open ones come first, and their last keys fall.
  std::vector<Run> runs_;
  // The one that took the last record.
  Run* open_ = nullptr;
  std::vector<Unsorted> unsorted_;
  std::vector<char> unsorted_bytes_;
  size_t unsorted_used_ = 0;
  Packer from_zero_;
  bool is_reading_ = false;
};

}  // namespace xfertrace
