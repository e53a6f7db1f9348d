#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace xfertrace {

// A part of the trace file, mapped or held in memory.
struct Region {
  std::span<char> bytes;
  off_t offset = 0;
};

// Lays out the file's header in zeroed memory.
void write_file_header(char* header);

// A `Chunk` message that one thread appends to. It is a valid protobuf message after every store,
// so the file stays readable if the process is killed at any moment.
class Chunk {
 public:
  // The bytes that a chunk needs for its header and padding, in addition to its records.
  static constexpr size_t kOverhead = 64;

  Chunk(Region region, uint64_t first_call);

  // Returns false if there is no room for the record and `spare` more bytes.
  bool append(std::string_view record, size_t spare = 0);

  // Stores a checksum of the committed records in the header. Any thread may call this.
  void seal();

  // Some bytes of a chunk that is buffered in memory, and the file offset at which they belong.
  struct Part {
    std::string bytes;
    off_t offset;
  };
  // Returns the parts of a buffered chunk that changed since the last call. Writing them in this
  // order keeps the file readable. Any thread may call this, but only one at a time.
  std::vector<Part> take_changes();

  [[nodiscard]] const Region& region() const { return region_; }

 private:
  [[nodiscard]] char* records() const;

  Region region_;
  uint64_t first_call_;
  size_t capacity_;  // for records and the padding field
  std::atomic<size_t> committed_{0};
  size_t taken_ = 0;
  bool is_seal_taken_ = true;
};

}  // namespace xfertrace
