// Decodes the second half of a long file on a thread of its own, while the caller decodes the
// first. It sorts its calls apart, and the caller takes over the sorted runs at the end. Passing
// single rows between the threads would cost more than it saves, as two cores may share no cache.
#pragma once

#include <atomic>

#include "decode/chunk_reader.h"
#include "tables/call_reader.h"

namespace xfertrace::tables {

class ParallelDecoder {
 public:
  // Starts the thread.
  ParallelDecoder(const Workspace& workspace, const std::string& path, std::string_view snapshot,
                  ItemLists& item_lists);
  ParallelDecoder(const ParallelDecoder&) = delete;
  ParallelDecoder& operator=(const ParallelDecoder&) = delete;
  ~ParallelDecoder() { is_unwanted_ = true; }

  // The offset in the file at which the second half begins.
  [[nodiscard]] uint64_t start() const { return start_; }

  // Waits for the thread, and returns whether its results can be used. They cannot if it met
  // damage, or an id that the first half has too, because what is then left out depends on all
  // earlier records.
  bool can_follow(const Decoder& first);

  // Visits the records other than calls, results and device work, a chunk at a time. The first
  // half's decoder must read those.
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
