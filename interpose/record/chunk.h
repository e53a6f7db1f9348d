#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <span>
#include <string_view>

namespace xfertrace {

// A part of the trace file, mapped or held in memory.
struct Region {
  std::span<char> bytes;
  off_t offset = 0;
};

// Lays out the file's header in zeroed memory.
void write_file_header(char* header);

// A `Chunk` message that one thread appends to. Whenever the process dies, it is a valid message.
class Chunk {
 public:
  // What a chunk needs beside its records.
  static constexpr size_t kOverhead = 64;

  Chunk(Region region, uint64_t first_call);

  // Returns false if there is no room.
  bool append(std::string_view record);

  // Covers what is committed with a checksum. Any thread may call this.
  void seal();

  [[nodiscard]] const Region& region() const { return region_; }

 private:
  [[nodiscard]] char* records() const;

  Region region_;
  uint64_t first_call_;
  size_t capacity_;  // for records and the padding field
  std::atomic<size_t> committed_{0};
};

}  // namespace xfertrace
