// The first half of a stable external merge sort: it puts records into sorted runs in a scratch
// file. merge.h reads the runs back as one sequence. A record is an array of words that begins with
// its key.
//
// A trace's records are mostly a few sorted sequences that are interleaved, one for each thread.
// So, as in patience sorting, a record is appended to the first open run whose last key is not
// above its own, or else begins a new run. For example, the keys 10 20 5 30 7 give the runs 10 20
// 30 and 5 7, and none of them is held in memory. Only when there are too many open runs are the
// records that fit none of them collected, sorted in memory a buffer at a time, and written as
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

// A part of a run, which can be unpacked without the records before it.
struct Block {
  Scratch* scratch;
  uint64_t offset, size;
  // The key of its first record, and how many records come before that in the run.
  SortKey key;
  uint64_t position;

  // Makes the vector a little longer than the block, as unpacking may read past its end.
  void read(std::vector<char>& bytes) const;
};

class Runs {
 public:
  // A merge holds one block of each run in memory.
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

  // Takes over the other's runs. Nothing can be added to either afterwards.
  void absorb(Runs& other);

  [[nodiscard]] uint64_t size() const { return size_; }

 private:
  friend class Merge;

  struct Run {
    Packer last;
    std::vector<Block> blocks;
    uint64_t size = 0;
    // The block that is being written, how much of it is used, and its size.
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

  // Choosing the first run that fits keeps the sort stable. A run's last key only grows, so of two
  // equal records the later one never goes to an earlier run.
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
  // Blocks are written to the first. The others were taken over by `absorb`.
  std::vector<std::unique_ptr<Scratch>> scratches_;
  uint64_t size_ = 0;
  // The open runs come first, in descending order of their last keys.
  std::vector<Run> runs_;
  // The run that took the last record.
  Run* open_ = nullptr;
  std::vector<Unsorted> unsorted_;
  std::vector<char> unsorted_bytes_;
  size_t unsorted_used_ = 0;
  Packer from_zero_;
  bool is_reading_ = false;
};

}  // namespace xfertrace
