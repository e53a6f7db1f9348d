#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <list>
#include <mutex>
#include <optional>
#include <string>

#include "record/chunk.h"
#include "record/descriptor.h"

namespace xfertrace {

// This process's trace file, which hands out chunks. Trouble gives one warning and ends recording.
class TraceFile {
 public:
  // Makes the file. Returns true to the one caller that made it.
  bool create();

  // Closes `full`, if there is one, and returns a chunk of `size` bytes, or null after trouble.
  Chunk* replace_chunk(Chunk* full, size_t size, uint64_t first_call);

  void count_lost_call();

  // Seals every chunk and marks the exit. Recording can go on.
  void finish();

  // Takes no lock. In a buffered file, the mark is lost with the last records.
  void mark_exit() const;

  // Whether a record must be flushed at once: nothing else would, after finish().
  [[nodiscard]] bool writes_through() const { return writes_through_; }
  void flush(const Chunk& chunk);

  // False before create(), after it failed, and in a child made without fork's handlers.
  [[nodiscard]] bool is_ours() const;
  [[nodiscard]] bool is_buffered() const { return buffered_; }
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::optional<Region> extend(size_t size);
  std::optional<Region> extend(const Descriptor& file, size_t size);
  [[nodiscard]] bool is_same_file(const Descriptor& file) const;
  void write_back(const Region& region);
  static void release(const Region& region);
  void fail(int error);

  std::mutex mutex_;
  std::string path_;
  std::pair<dev_t, ino_t> identity_{};
  std::atomic<pid_t> owner_{0};
  std::atomic<bool> writes_through_{false};
  bool tried_ = false;
  bool failed_ = false;
  bool buffered_ = false;
  off_t size_ = 0;
  uint64_t lost_calls_ = 0;
  Region header_;
  std::list<Chunk> open_chunks_;
};

}  // namespace xfertrace
