#pragma once

#include "storage/runs.h"

namespace xfertrace {

// The second half of the sort that runs.h explains: it reads the runs as one sorted sequence, with
// a heap of their next records.
class Merge {
 public:
  // Nothing can be added to the runs afterwards.
  explicit Merge(Runs& runs);
  Merge(const Merge&) = delete;
  Merge& operator=(const Merge&) = delete;

  // Null after the last, and valid until the next call. Of equal records, the one that was added
  // first comes first.
  const int64_t* next() {
    if (current_ == nullptr || !current_->advance()) return next_of_others();
    if (heap_.empty() || is_later_(heap_.front(), current_)) return current_->last.words();
    return next_of_all();
  }

  // Instead of calling `next`: merges all records into one run, and returns its blocks. Each record
  // must have that many words.
  std::vector<Block> as_one_run(size_t words);

 private:
  struct Cursor {
    const std::vector<Block>* blocks;
    Packer last;
    size_t blocks_read = 0;
    // The block that is being read, and how far.
    std::vector<char> bytes{};
    size_t at = 0, end = 0;
    bool has_begun_block = false;

    bool advance() {
      if (at == end && !read_next_block()) [[unlikely]]
        return false;
      at = last.unpack(&bytes[at]) - bytes.data();
      return true;
    }
    bool read_next_block();
  };
  struct IsLater {
    size_t key_words;

    bool operator()(const Cursor* a, const Cursor* b) const {
      const int order = compare_words(a->last.words(), b->last.words(), key_words);
      return order != 0 ? order > 0 : a > b;
    }
  };

  const int64_t* next_of_all();
  const int64_t* next_of_others();
  bool adopt_blocks(Runs::Run& merged, Cursor& cursor);

  Runs& runs_;
  IsLater is_later_;
  std::vector<Cursor> cursors_;
  std::vector<Cursor*> heap_;
  Cursor* current_ = nullptr;
};

}  // namespace xfertrace
