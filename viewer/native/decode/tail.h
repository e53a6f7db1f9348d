// Follows a growing file, and gives excerpts of it: its latest chunks as they are, and the little
// that `Remainder` keeps of all earlier ones. An excerpt is a snapshot, so the tables and names of
// a report are made from it as from a whole file, at a cost that does not depend on the file's
// length.
#pragma once

#include <string>
#include <vector>

#include "decode/chunk_reader.h"
#include "decode/remainder.h"
#include "framing.h"

namespace xfertrace {

class Tail {
 public:
  explicit Tail(std::string path) : path_(std::move(path)) {}

  // The excerpt has every record that was written after `horizon`. For each thread it also has a
  // whole chunk from before that, which holds the work that the later calls can have waited for.
  // Both times are on the process's clock. What an earlier horizon left out does not come back.
  Snapshot advance(int64_t horizon, int64_t now);

 private:
  struct Chunk {
    ChunkPlace place;
    // When it was first listed.
    int64_t seen;
  };

  size_t count_begun_before(int64_t horizon, ChunkReader& reader) const;
  void retire_among_first(size_t count, ChunkReader& reader);

  std::string path_;
  // Those that are not retired, in the file's order.
  std::vector<Chunk> chunks_;
  uint64_t listed_until_ = framing::file::kHeaderSize;
  Remainder remainder_;
};

}  // namespace xfertrace
