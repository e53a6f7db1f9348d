#pragma once

#include <vector>

#include "openacc/map_list.h"
#include "origin/stacks.h"

namespace xfertrace::openacc {

using Construct = pb::Directive::Construct;

// One run of one of GCC's directives. It follows libgomp's allocations, to tell whose data a copy
// from a staging buffer holds.
class Execution {
 public:
  // The list must last until describe() has run, and while allocations are noted.
  void begin(Construct construct, const MapList& list, std::vector<bool>& is_present);

  // Defines the directive in the trace. `origin` starts at the directive's own frame.
  void describe(const Origin& origin);
  [[nodiscard]] bool is_described() const { return directive_ != 0; }

  // For the end of a data region, whose list is gone.
  void forget_list() { list_ = {}; }

  void note_allocation(uintptr_t address, size_t bytes);

  // The copy's `items` last until the next call.
  void attribute(event::Copy& copy);

 private:
  Role find_on_host(uintptr_t address, size_t bytes);
  Role find_on_device(uintptr_t address, size_t bytes);
  Role find_pointer(uintptr_t staged);
  [[nodiscard]] bool maps_any(const std::vector<uint64_t>& items) const;
  Block next_block(size_t bytes);

  Construct construct_{};
  MapList list_;
  std::vector<bool> is_present_;
  Contents contents_;
  uint32_t directive_ = 0;
  uint32_t stack_ = 0;
  size_t next_entry_ = 0;
  std::vector<Part> on_device_;
  std::vector<uint64_t> found_;
};

}  // namespace xfertrace::openacc
