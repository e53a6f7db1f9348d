// What the identifiers in a function's source mean.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "dwarf/code_index.h"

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

// Declarations come in lists, each of a function, a block, a class or a unit. A list is read once
// and has a number, because all the calls in a unit see the same globals.
class Variables {
 public:
  explicit Variables(CodeIndex& code) : code_(code) {}

  // Returns the numbers of the lists for frames_at(address)[level]. The first list holds only the
  // function. The others hold its visible variables, from the innermost scope outward.
  std::vector<size_t> lists_at(uint64_t address, int level);

  // Parameters are in their order, without `this`.
  [[nodiscard]] const std::vector<Declaration>& list(size_t number) const {
    return lists_.at(number).declarations;
  }

 private:
  struct List {
    std::vector<Declaration> declarations;
    // The type of `this`, if that is declared here.
    std::optional<Dwarf_Die> self;
  };

  size_t list_of(Dwarf_Die owner, Declaration::Kind kind);

  CodeIndex& code_;
  std::vector<List> lists_;
  std::map<std::pair<const void*, Declaration::Kind>, size_t> numbers_;
};

}  // namespace xfertrace
