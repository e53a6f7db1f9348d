// A function that ends in a call jumps there instead, and leaves no frame on the stack.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "dwarf/code_index.h"
#include "dwarf/elf_file.h"

namespace xfertrace {

struct TailCall {
  // Like a return address, this minus one lies within the jump instruction.
  uint64_t address;
  std::string callee;
};

class TailCalls {
 public:
  explicit TailCalls(CodeIndex& code) : code_(code) {}

  // Returns the tail calls in the function that is the target of the direct call or jump just
  // before `return_address`.
  std::span<const TailCall> behind(const ElfFile& file, uint64_t return_address);

 private:
  CodeIndex& code_;
  // By the function's address. A large function is read once, however many callers it has.
  std::map<uint64_t, std::vector<TailCall>> by_function_;
};

}  // namespace xfertrace
