// What the identifiers in a function's source mean.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "code_index.h"

namespace xfertrace {

struct Declaration {
  // viewer/xfertrace/native.py has the same numbers.
  enum class Kind : int32_t { kFunction, kParameter, kLocal, kMember, kGlobal };

  Kind kind;
  std::string name;
  std::string file;
  int line = 0;
  bool is_number = false;
};

// For the `level`th of frames_at(address): its function, then the variables that it sees, each
// before any that it hides. Parameters are in their order, without `this`.
std::vector<Declaration> declarations_at(CodeIndex& code, uint64_t address, int level);

}  // namespace xfertrace
