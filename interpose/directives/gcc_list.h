// What GCC passes to libgomp for one directive, and what libgomp will do with it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "record/events.h"

namespace xfertrace::directives {

using Role = pb::Copy::Role;

// Three parallel arrays of `count` entries. One array in the source code can take several entries:
// its content, its Fortran descriptor, and the data pointer inside that descriptor.
struct MapList {
  size_t count = 0;
  const uintptr_t* addresses = nullptr;
  const size_t* sizes = nullptr;
  const uint16_t* kinds = nullptr;

  // Returns the bytes that libgomp allocates on the device for an entry that is not yet present.
  [[nodiscard]] size_t bytes_to_map(size_t entry) const;
};

// One variable of a directive.
struct Item {
  uintptr_t address = 0;
  size_t bytes = 0;
  // How far into the array its section starts, where GCC says so.
  size_t bias = 0;
  // As in `Directive.item_traits`.
  uint64_t traits = 0;

  [[nodiscard]] uintptr_t base() const { return address - bias; }
};

// Memory, on the host or the device, that belongs to an item.
struct Part {
  uintptr_t start = 0;
  size_t bytes = 0;
  uint64_t item = 0;
  Role role{};
};

struct Contents {
  std::vector<Item> items;
  // One for each entry. Those that stand for no memory have no role.
  std::vector<Part> parts;
};

void read_contents(const MapList& list, Contents& contents);

// A device allocation that libgomp is expected to make. Its parts count from its start.
struct Block {
  size_t bytes = 0;
  std::vector<Part> parts;
};

// Predicts the block that libgomp allocates for those entries in [first, end) that are not present,
// after a table of `table_bytes`. The caller must check the size against the real allocation's.
Block lay_out(const MapList& list, const Contents& contents, const std::vector<bool>& is_present,
              size_t first, size_t end, size_t table_bytes);

// `enter data` makes one allocation for each group of entries, such as an array and its pointers.
// This returns the end of the group that starts at `first`.
size_t end_of_group(const MapList& list, size_t first);

}  // namespace xfertrace::directives
