// A function that ends in a call jumps there instead, and leaves no frame on the stack.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "code_index.h"
#include "elf_file.h"

namespace xfertrace {

struct TailCall {
  // As a return address: one past a byte of the jump.
  uint64_t address;
  std::string callee;
};

// The tail calls of the function that the direct call or jump before `return_address` goes to.
std::vector<TailCall> tail_calls_behind(const ElfFile& file, CodeIndex& code,
                                        uint64_t return_address);

}  // namespace xfertrace
