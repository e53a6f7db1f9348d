// Holds records in memory while the trace file cannot grow.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace xfertrace {

class Backlog {
 public:
  // How much the trace suffers if a record is dropped. Records of a higher priority may fill more
  // of the backlog, so that a flood of calls cannot crowd them out.
  enum class Priority {
    // A call or a similar event. Dropping it loses nothing else.
    kEvent,
    // A record that others rely on, such as that of an allocation or the name of a range. A program
    // can make any number of these.
    kDetail,
    // A stack, a module or the like. It is recorded only once, so without it the calls that are
    // recorded after the file recovers would have no name or source location.
    kDefinition,
  };

  struct Record {
    // The record, encoded as if it were the first in a chunk, so with deltas from zero.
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
