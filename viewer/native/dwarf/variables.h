// What the identifiers in a function's source mean.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "dwarf/code_index.h"
#include "dwarf/types.h"

namespace xfertrace {

struct Declaration {
  // viewer/xfertrace/native.py has the same numbers.
  enum class Kind : int32_t { kFunction, kParameter, kLocal, kMember, kGlobal, kThis };

  Kind kind;
  std::string name;
  std::string file;
  int line = 0;
  TypeId type = 0;
  // Its value was known to the compiler.
  bool is_constant = false;
  bool is_static = false;
};

// Declarations come in lists, each of a function, a block or a unit. A list is read once
// and has a number, because all the calls in a unit see the same globals.
class Variables {
 public:
  Variables(CodeIndex& code, Types& types) : code_(code), types_(types) {}

  // Returns the numbers of the lists for frames_at(address)[level]. The first list holds only the
  // function. The others hold its visible variables, from the innermost scope outward.
  std::vector<size_t> lists_at(uint64_t address, int level);

  // Parameters are in their order. `this` is not one of them, and its class's members are in no
  // list.
  [[nodiscard]] const std::vector<Declaration>& list(size_t number) const {
    return lists_.at(number);
  }

 private:
  using List = std::vector<Declaration>;

  Declaration declare(Declaration::Kind kind, Dwarf_Die die);
  void add_globals(Dwarf_Die parent, int depth, List& into);
  void add_own(Dwarf_Die scope, List& into);
  // The list with the variables of all Fortran modules. A unit that uses one does not describe
  // them.
  size_t module_variables();
  size_t list_of(Dwarf_Die owner, Declaration::Kind kind);

  CodeIndex& code_;
  Types& types_;
  std::vector<List> lists_;
  std::optional<size_t> module_variables_;
  std::map<std::pair<const void*, Declaration::Kind>, size_t> numbers_;
};

}  // namespace xfertrace
