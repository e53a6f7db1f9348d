// The records that wait in memory while the trace file cannot grow.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace xfertrace {

class Backlog {
 public:
  struct Record {
    // Encoded as the first of a chunk.
    std::string_view bytes;
    uint64_t first_call = 0;
    // A name, a stack or the like. It is recorded only once, and the calls that come after the
    // trouble has passed still refer to it, so a part of the room is kept for these.
    bool is_referred_to = false;
    // Whether a call is lost if this never reaches the file.
    bool counts_as_call = false;
  };

  // Returns false if there is no room for it.
  bool add(const Record& record);

  // Each record is a sealed chunk of its own, so that no thread has an open chunk here.
  [[nodiscard]] std::string_view chunks() const { return chunks_; }
  [[nodiscard]] uint64_t calls() const { return calls_; }

  void clear();

 private:
  std::string chunks_;
  uint64_t calls_ = 0;
};

}  // namespace xfertrace
