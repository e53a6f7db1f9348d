// Sorted runs of records in a scratch file, and their merge.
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

class Runs {
 public:
  static constexpr size_t kMostKeyWords = 4;
  using Key = std::array<int64_t, kMostKeyWords>;

  // Records that can be unpacked without any before them.
  struct Block {
    Scratch* scratch;
    uint64_t offset, size;
    // Of its first record: the key, and how many come before it in the run.
    Key key;
    uint64_t position;
  };

  // A record starts with its key. A merge holds a block of each run.
  Runs(const Workspace& workspace, size_t key_words, size_t block_bytes)
      : workspace_(workspace), key_words_(key_words), block_bytes_(block_bytes) {
    scratches_.push_back(std::make_unique<Scratch>(workspace));
  }

  void add(Words record) {
    ++size_;
    if (open_ == nullptr || !is_first_fit(*open_, record)) [[unlikely]] {
      open_ = first_fit(record);
      if (open_ == nullptr) return add_loose(record);
    }
    append(*open_, record);
  }

  // Ends the adding, with all of the other's records.
  void absorb(Runs& other);

  // Ends the adding, and starts again from the first record.
  void rewind();

  // Null after the last, and valid until the next call. Of equal records, the one that was added
  // first comes first.
  const int64_t* next() {
    if (current_ == nullptr || !advance(*current_)) return next_of_others();
    if (heap_.empty() || is_later(heap_.front(), current_)) return current_->last.words();
    return next_of_all();
  }

  // Ends the adding, and gives the blocks of one run with all records, which have so many words.
  const std::vector<Block>& as_one_run(size_t words);
  // With room for the bytes that unpacking may touch.
  static void read(const Block& block, std::vector<char>& bytes);

  [[nodiscard]] uint64_t size() const { return size_; }

 private:
  struct Run {
    Packer last;
    std::vector<Block> blocks;
    uint64_t size = 0;
    // The block that is being written or read, and how far.
    std::vector<char> bytes;
    size_t at = 0, end = 0;
    size_t blocks_read = 0;
    bool has_begun_block = false;
  };
  struct Loose {
    Key key;
    size_t words, offset;
  };

  [[nodiscard]] int compare(const int64_t* a, const int64_t* b) const {
    return compare_words(a, b, key_words_);
  }
  [[nodiscard]] bool is_later(const Run* a, const Run* b) const {
    const int order = compare(a->last.words(), b->last.words());
    return order != 0 ? order > 0 : a > b;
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

  static bool advance(Run& run) {
    if (run.at == run.end && !read_next_block(run)) [[unlikely]]
      return false;
    run.at = run.last.unpack(&run.bytes[run.at]) - run.bytes.data();
    return true;
  }

  [[nodiscard]] Key key_of(Words record) const;
  Run* first_fit(Words record);
  void begin_block(Run& run, Words record);
  void end_block(Run& run);
  void add_loose(Words record);
  void sort_loose();
  void end_adding();
  static bool read_next_block(Run& run);
  bool adopt_block(Run& merged, Run& run);
  const int64_t* next_of_all();
  const int64_t* next_of_others();

  const Workspace& workspace_;
  size_t key_words_, block_bytes_;
  // The first is written to.
  std::vector<std::unique_ptr<Scratch>> scratches_;
  uint64_t size_ = 0;
  // The open ones come first, and their last keys fall.
  std::vector<Run> runs_;
  // The one that took the last record.
  Run* open_ = nullptr;
  std::vector<Loose> loose_;
  std::vector<char> loose_bytes_;
  size_t loose_used_ = 0;
  Packer from_zero_;
  bool is_reading_ = false;
  std::vector<Run*> heap_;
  Run* current_ = nullptr;
};

}  // namespace xfertrace
