#pragma once

#include <optional>
#include <vector>

#include "directives/gcc_layout.h"
#include "directives/llvm_list.h"
#include "origin/stacks.h"

namespace xfertrace::directives {

// One execution of a directive, which tells the variables that each of its copies is for.
class Execution {
 public:
  // The arrays that a list points to must stay valid for describe() and note_allocation().
  void begin(Construct construct, const GccList& list, std::vector<bool>& is_present);
  void begin(Construct construct, const LlvmList& list);

  // Defines the directive in the trace. `origin` starts at the directive's own frame.
  void describe(const Origin& origin);
  [[nodiscard]] bool is_described() const { return directive_ != 0; }

  // Call this at the end of a data region, when the arrays of its list no longer exist.
  void forget_list() { gcc_layout_.end(); }

  void note_allocation(uintptr_t address, size_t bytes);

  // Sets the copy's directive, role and items. The items stay valid until the next call.
  void attribute(event::Copy& copy);

 private:
  void reset(Construct construct);
  [[nodiscard]] uint32_t define() const;
  Role find_on_host(uintptr_t address, size_t bytes);
  Role find_on_device(uintptr_t address, size_t bytes);
  Role find_pointer(const event::Copy& copy);
  Role role_with_gcc(const event::Copy& copy);
  Role role_with_llvm(const LlvmList& list, const event::Copy& copy);
  [[nodiscard]] bool maps_any(const std::vector<uint64_t>& items) const;

  Construct construct_{};
  // If this is empty, the directive is GCC's.
  std::optional<LlvmList> llvm_list_;
  GccList gcc_list_;
  GccLayout gcc_layout_;
  Contents contents_;
  uint32_t directive_ = 0;
  uint32_t stack_ = 0;
  std::vector<Part> on_device_;
  std::vector<uint64_t> found_;
};

}  // namespace xfertrace::directives
