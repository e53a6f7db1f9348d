// Tells apart the buffers that copies go between. A device's buffer has the id of its allocation.
// The recorder does not see the host's allocator, so a host buffer is known only by the ranges
// copied.
#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "tables/definitions.h"
#include "tables/rows.h"

namespace xfertrace::tables {

// Numbers the host's buffers from 1, in the order of their first copies.
class HostBuffers {
 public:
  // `block_bytes` is the size of the heap block that starts at the copy's address, or 0.
  int64_t of(const CopyRow& row, int64_t block_bytes);

 private:
  struct Range {
    int64_t end, id;
    // Of its latest copy.
    int64_t stack, device_memory;
    // The range is a whole heap block, so a copy that starts at its end is of another buffer.
    bool is_block;
  };
  using Ranges = std::map<int64_t, Range>;

  Ranges::iterator find(const CopyRow& row, int64_t start, int64_t end);

  Ranges by_start_;
  int64_t count_ = 0;
};

// Numbers the buffers that one stack allocated and that live at once, from 1, in the order of their
// first copies. A new buffer takes the number of one that has been freed, so a program that
// allocates anew at each step has as few numbers as one that does not.
class DeviceSlots {
 public:
  explicit DeviceSlots(Definitions& definitions) : definitions_(definitions) {}

  // Gives 0 once the stack has too many buffers alive.
  int64_t of(int64_t memory, int64_t allocation_stack, int64_t time);

 private:
  struct Occupant {
    int64_t memory, released;
  };

  Definitions& definitions_;
  std::unordered_map<int64_t, std::vector<Occupant>> by_stack_;
};

}  // namespace xfertrace::tables
