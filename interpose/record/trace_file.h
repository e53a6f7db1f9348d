#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "record/backlog.h"
#include "record/chunk.h"
#include "record/outage.h"
#include "record/reopenable_file.h"

namespace xfertrace {

// This process's trace file, which hands out chunks to the threads' writers.
//
// Chunks are normally shared mappings of the file, so their records survive a crash. Where the file
// cannot be mapped safely, they are buffered in memory and written out by flush(). If the file
// cannot be written, one warning is printed, records wait in a backlog, and the file is tried again
// from time to time.
class TraceFile {
 public:
  static constexpr size_t kLargestChunkSize = size_t{512} << 10U;

  // Closes the chunk `full`, if there is one, and returns a new chunk, or null while the file
  // cannot grow. The chunk has `size` bytes, or as few as `least` if the file is near a size limit.
  // The first call creates the file.
  Chunk* replace_chunk(Chunk* full, size_t size, size_t least, uint64_t first_call);

  // Keeps a record for which there was no chunk. Returns false if it had to be dropped.
  bool add_to_backlog(const Backlog::Record& record);

  void count_lost_call();

  // Says in the trace that recording ends here. It allocates nothing.
  void note_lack_of_memory();

  // Seals every chunk and marks the exit. Recording can go on.
  void finish();

  // Replaces finish() when a signal handler calls exit() in the middle of a hook. The thread may
  // hold any lock then, so this allocates nothing, and waits only briefly for the file's lock.
  void finish_from_signal_handler();

  // Whether each record must be flushed at once. That is so for a buffered file after finish(), as
  // no later flush will come.
  [[nodiscard]] bool writes_through() const { return writes_through_; }
  // Writes the buffered records and the backlog to the file.
  void flush();

  // Whether this process created the file. It is false before the first record, and in a child that
  // was created without running the atfork handlers.
  [[nodiscard]] bool is_ours() const;
  [[nodiscard]] bool exists() const { return exists_; }
  // These are valid only once the file exists.
  [[nodiscard]] bool is_buffered() const { return buffered_; }
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] uid_t user() const { return user_; }
  [[nodiscard]] const std::string& job_switch() const { return job_switch_; }

 private:
  bool create();
  bool write_head();
  bool write_pending();
  bool write_backlog();
  size_t room_for(size_t size, size_t least);
  std::optional<Region> extend(size_t size);
  Chunk* open_chunk(size_t size, size_t least, uint64_t first_call);
  void publish(size_t offset, uint64_t value) const;
  void publish_lost_calls() const;
  void take_changes(Chunk& chunk);
  bool write_changes();
  [[nodiscard]] int write_back(const Region& region) const;
  bool succeeded(int error);
  void fail(const std::string& reason);
  void note(const std::string& reason);

  std::mutex mutex_;
  std::string path_;
  ReopenableFile file_;
  std::atomic<pid_t> owner_{0};
  uid_t creator_ = 0;
  // The file's owner, which a network file system may have mapped to another than `creator_`.
  uid_t user_ = 0;
  std::string job_switch_;
  std::atomic<bool> exists_{false};
  std::atomic<bool> writes_through_{false};
  bool buffered_ = false;
  off_t size_ = 0;
  std::list<Chunk> open_chunks_;

  // The file's header and its first chunk, which describes the process. They stay mapped, so that
  // losses and their cause can be recorded even when the file cannot be opened.
  Region head_;
  std::optional<Chunk> first_chunk_;
  std::string lack_of_memory_;
  uint64_t lost_calls_ = 0;

  Outage outage_;
  // The distinct reasons for which writing has failed so far.
  std::vector<std::string> reasons_;
  Backlog backlog_;
  // The changes to buffered chunks that have not been written to the file yet.
  std::vector<Chunk::Part> changes_;
};

}  // namespace xfertrace
