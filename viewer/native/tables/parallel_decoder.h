// Reads the calls of a long file's second half on a thread of its own, into sorts of its own. Two
// cores may share no cache, and then passing them rows costs more than it saves.
#pragma once

#include <atomic>

#include "decode/chunk_reader.h"
#include "tables/call_reader.h"

namespace xfertrace::tables {

class ParallelDecoder {
 public:
  // It starts at once.
  ParallelDecoder(const Workspace& workspace, const std::string& path, std::string_view snapshot,
                  ItemLists& item_lists);
  ParallelDecoder(const ParallelDecoder&) = delete;
  ParallelDecoder& operator=(const ParallelDecoder&) = delete;
  ~ParallelDecoder() { is_unwanted_ = true; }

  // Where in the file.
  [[nodiscard]] uint64_t start() const { return start_; }

  // Waits for it. What damage costs depends on all that came before, so it is of use only if it met
  // none, and has no id that the first half's decoder has seen.
  bool can_follow(const Decoder& first);

  // Chunk by chunk: the records that are not of calls, for the first half's decoder.
  void visit_other_records(const std::function<void(const ChunkRecords&)>& visitor);

  CallReader& calls() { return calls_; }
  Commands& commands() { return commands_; }

 private:
  void read();

  ChunkReader chunks_;
  uint64_t start_;
  Decoder decoder_;
  Definitions definitions_;
  Commands commands_;
  CallReader calls_;
  Scratch other_records_;
  std::vector<size_t> other_sizes_;
  bool is_intact_ = true;
  std::atomic<bool> is_unwanted_ = false;
  Background background_{true};
};

}  // namespace xfertrace::tables
