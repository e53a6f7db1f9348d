// The records that wait in memory while the trace file cannot grow.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace xfertrace {

class Backlog {
 public:
  // What is lost with a record. The greater the loss, the more of the room is open to it.
  enum class Priority {
    // A call, or what belongs to one.
    kEvent,
    // What later calls know of one block of memory or one range. A program can make any number.
    kDetail,
    // A stack, a module or the like. It is recorded only once, and the calls that come after the
    // trouble has passed would have no name or place without it.
    kDefinition,
  };

  struct Record {
    // Encoded as the first of a chunk.
    std::string_view bytes;
    uint64_t first_call = 0;
    Priority priority = Priority::kEvent;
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
