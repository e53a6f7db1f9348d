// Takes single calls out of the chunks that `Tail` has retired.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "decode/decoder.h"
#include "trace_fields.h"

namespace xfertrace {

// The row's own fields as a message. `bases` has what each delta counts from, by field number, and
// gets this row's values. Empty bases make a record that can begin a chunk.
std::string encoded(const Table& row, std::map<size_t, uint64_t>& bases);
// A record of that field of `Chunk`, which can begin a chunk.
std::string first_record(pb::Chunk::Field field, const Table& row);

class OldCalls {
 public:
  struct Call {
    // It and its result, which can begin a chunk.
    std::string records;
    // The blocks that its copies touch.
    std::vector<int64_t> memory;
  };

  OldCalls();
  OldCalls(const OldCalls&) = delete;
  OldCalls& operator=(const OldCalls&) = delete;

  // The chunk has the calls from `first` up to `end`.
  void add_chunk(Snapshot::CommitMark mark, int64_t first, int64_t end);
  // Forgets where the chunks are that lie far before the offset, as no new record refers to those.
  void forget_far_before(uint64_t offset);

  // Leaves out the calls that are in none of those chunks.
  std::map<int64_t, Call> fetch(const std::set<int64_t>& ids, ChunkReader& reader);

 private:
  struct Chunk {
    Snapshot::CommitMark mark;
    int64_t first;
  };

  void add_copy(const Table& row);
  void add_call(const Table& row, int64_t id);

  // By the end of their calls.
  std::map<int64_t, Chunk> chunks_;
  Decoder decoder_;
  const Table& calls_;

  // The state of `fetch`. Copies come before the call that they are part of.
  const std::set<int64_t>* wanted_ = nullptr;
  std::map<int64_t, Call> found_;
  std::string copies_;
  std::map<size_t, uint64_t> copy_bases_;
};

}  // namespace xfertrace
