// What a directive maps, in terms that are the same for every compiler.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "record/events.h"

namespace xfertrace::directives {

using Construct = pb::Directive::Construct;
using Role = pb::Copy::Role;

// As in `Directive.item_traits`. GCC and LLVM give the first two the same values in their lists.
enum Trait : uint8_t { kUploads = 1, kDownloads = 2, kIsScalar = 4, kIsImplicit = 8 };

inline uint64_t trait_of_size(size_t bytes) {
  constexpr size_t kLargestScalar = 16;
  return bytes <= kLargestScalar ? kIsScalar : 0;
}

// One variable of a directive.
struct Item {
  uintptr_t address = 0;
  size_t bytes = 0;
  // How far into the array its section starts, where the compiler says so.
  size_t bias = 0;
  uint64_t traits = 0;
  // The address of the text by which the compiler names it, or 0.
  uintptr_t name = 0;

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
  // Those that stand for no memory have no role.
  std::vector<Part> parts;
};

}  // namespace xfertrace::directives
