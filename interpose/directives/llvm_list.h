// What Clang passes to libomptarget for one OpenMP directive.
#pragma once

#include <optional>

#include "directives/contents.h"

namespace xfertrace::directives {

// The addresses of parallel arrays with `count` entries. Other compilers have runtimes with the
// same function names, and LLVM's own arguments have changed, so all that these point to is read
// through the kernel.
struct LlvmArrays {
  size_t count = 0;
  uintptr_t bases = 0;
  uintptr_t addresses = 0;
  uintptr_t sizes = 0;
  uintptr_t types = 0;
  // This is null in a program without debug information.
  uintptr_t names = 0;
  uintptr_t mappers = 0;
};

class LlvmList {
 public:
  // `location` points to an `ident_t`.
  LlvmList(uintptr_t location, const LlvmArrays& arrays) : location_(location), arrays_(arrays) {}
  // From LLVM 15 on, a launch is given the arrays in a `KernelArgsTy`.
  LlvmList(uintptr_t location, uintptr_t kernel_arguments)
      : location_(location), kernel_arguments_(kernel_arguments) {}

  // Gives `contents` an item and a part for each entry that may be copied.
  void read(Contents& contents);

  // Adds the directive's place and its items' names.
  void describe(const Contents& contents, event::Directive& record) const;
  [[nodiscard]] uintptr_t location() const { return location_; }

  // These two tell what a copy is for if its host address is in no item. The runtime may have made
  // it for itself, or for the item whose user-defined mapper asked for it.
  [[nodiscard]] bool is_runtimes_own(const event::Copy& copy) const;
  [[nodiscard]] std::optional<uint64_t> item_with_mapper_for(const event::Copy& copy) const;

 private:
  [[nodiscard]] bool may_be_runtimes_own(const event::Copy& copy) const;

  uintptr_t location_;
  uintptr_t kernel_arguments_ = 0;
  LlvmArrays arrays_;
  size_t packed_bytes_ = 0;
  size_t items_with_mappers_ = 0;
  uint64_t last_with_mapper_ = 0;
};

}  // namespace xfertrace::directives
