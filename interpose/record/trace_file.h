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

// This process's trace file, which hands out chunks. Trouble gives one warning. While it lasts,
// records wait in a backlog, and the file is tried again from time to time.
class TraceFile {
 public:
  static constexpr size_t kLargestChunkSize = size_t{512} << 10U;

  // Closes `full`, if there is one, and returns a new chunk, or null during trouble. It has `size`
  // bytes, or as few as `least` just before a limit. The first call makes the file.
  Chunk* replace_chunk(Chunk* full, size_t size, size_t least, uint64_t first_call);

  // For a record that got no chunk. Returns false if it is lost.
  bool add_to_backlog(const Backlog::Record& record);

  void count_lost_call();

  // Says in the trace that recording ends here. It allocates nothing.
  void note_lack_of_memory();

  // Seals every chunk and marks the exit. Recording can go on.
  void finish();

  // For an exit from a signal handler. It allocates nothing, and waits only briefly for a lock.
  void finish_from_signal_handler();

  // Whether a record must be flushed at once: nothing else would, after finish().
  [[nodiscard]] bool writes_through() const { return writes_through_; }
  // Gives the file what it lacks: what is buffered, and the backlog.
  void flush();

  // False before the first record, and in a child made without fork's handlers.
  [[nodiscard]] bool is_ours() const;
  [[nodiscard]] bool exists() const { return exists_; }
  // These two hold once it exists.
  [[nodiscard]] bool is_buffered() const { return buffered_; }
  [[nodiscard]] const std::string& path() const { return path_; }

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
  // Each cause of trouble so far.
  std::vector<std::string> reasons_;
  Backlog backlog_;
  // The changes to buffered chunks that the file has yet to get.
  std::vector<Chunk::Part> changes_;
};

}  // namespace xfertrace
