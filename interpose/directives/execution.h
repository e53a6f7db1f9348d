#pragma once

#include <vector>

#include "directives/gcc_list.h"
#include "origin/stacks.h"

namespace xfertrace::directives {

using Construct = pb::Directive::Construct;

// One execution of a directive that GCC compiled. libgomp packs small variables into a staging
// buffer and uploads that, so the host address of a copy may not identify a variable. This class
// therefore predicts the layout of libgomp's device allocations, and uses the device address.
class Execution {
 public:
  // The arrays that `list` points to must stay valid for describe() and note_allocation().
  void begin(Construct construct, const MapList& list, std::vector<bool>& is_present);

  // Defines the directive in the trace. `origin` starts at the directive's own frame.
  void describe(const Origin& origin);
  [[nodiscard]] bool is_described() const { return directive_ != 0; }

  // Call this at the end of a data region, when the arrays of its list no longer exist.
  void forget_list() { list_ = {}; }

  void note_allocation(uintptr_t address, size_t bytes);

  // Sets the copy's directive, role and items. The items stay valid until the next call.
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

}  // namespace xfertrace::directives
