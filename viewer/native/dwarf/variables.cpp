#include "dwarf/variables.h"

#include <cctype>

#include "dwarf/dies.h"

namespace xfertrace {
namespace {

using Kind = Declaration::Kind;

constexpr int kDeepestNesting = 16;

// Returns the scope as the source declares it. An inlined or cloned instance may have dropped or
// reordered its variables.
Dwarf_Die as_written(Dwarf_Die scope) {
  Dwarf_Attribute attribute;
  Dwarf_Die origin;
  return dwarf_formref_die(dwarf_attr(&scope, DW_AT_abstract_origin, &attribute), &origin) !=
                 nullptr
             ? origin
             : scope;
}

bool is_in_fortran(Dwarf_Die die) {
  Dwarf_Die unit;
  const int language =
      dwarf_diecu(&die, &unit, nullptr, nullptr) != nullptr ? dwarf_srclang(&unit) : 0;
  return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 ||
         language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
         language == DW_LANG_Fortran08;
}

// Whether the compiler added this parameter. gfortran also marks assumed-shape arrays as
// artificial, but the parameters that it really adds have names that do not start with a letter.
bool is_hidden(Dwarf_Die parameter) {
  if (dwarf_hasattr_integrate(&parameter, DW_AT_artificial) == 0) return false;
  return !is_in_fortran(parameter) ||
         std::isalpha(static_cast<uint8_t>(name_of(parameter)[0])) == 0;
}

}  // namespace

Declaration Variables::declare(Kind kind, Dwarf_Die die) {
  Declaration declaration{kind, name_of(die), file_of(die)};
  dwarf_decl_line(&die, &declaration.line);
  declaration.type = types_.of(die);
  declaration.is_constant = kind == Kind::kGlobal && dwarf_hasattr(&die, DW_AT_const_value) != 0;
  declaration.is_static = static_address(die).has_value();
  return declaration;
}

void Variables::add_globals(Dwarf_Die parent, int depth, List& into) {
  for (const Dwarf_Die child : children_of(parent)) {
    const int tag = tag_of(child);
    if (tag == DW_TAG_variable) into.push_back(declare(Kind::kGlobal, child));
    const bool holds_globals =
        tag == DW_TAG_module || (tag == DW_TAG_namespace && name_of(child) != "std");
    if (holds_globals && depth < kDeepestNesting) add_globals(child, depth + 1, into);
  }
}

void Variables::add_own(Dwarf_Die scope, List& into) {
  for (const Dwarf_Die child : variables_in(scope)) {
    if (tag_of(child) == DW_TAG_variable) {
      into.push_back(declare(Kind::kLocal, child));
    } else if (!is_hidden(child)) {
      into.push_back(declare(Kind::kParameter, child));
    } else if (name_of(child) == "this") {
      into.push_back(declare(Kind::kThis, child));
    }
  }
}

size_t Variables::list_of(Dwarf_Die owner, Kind kind) {
  const auto [entry, is_new] = numbers_.try_emplace({owner.addr, kind}, lists_.size());
  if (!is_new) return entry->second;
  List& list = lists_.emplace_back();
  if (kind == Kind::kFunction) list.push_back(declare(kind, owner));
  if (kind == Kind::kLocal) add_own(owner, list);
  if (kind == Kind::kGlobal) add_globals(owner, 0, list);
  return entry->second;
}

size_t Variables::module_variables() {
  if (module_variables_) return *module_variables_;
  List& list = lists_.emplace_back();
  for (const Dwarf_Die unit : code_.units()) {
    if (is_in_fortran(unit)) add_globals(unit, 0, list);
  }
  return module_variables_.emplace(lists_.size() - 1);
}

std::vector<size_t> Variables::lists_at(uint64_t address, int level) {
  const std::vector<Dwarf_Die> scopes = code_.scopes_at(address);
  std::vector<size_t> found;
  for (auto scope = scopes.rbegin(); scope != scopes.rend() && level >= 0; ++scope) {
    if (level == 0) found.push_back(list_of(as_written(*scope), Kind::kLocal));
    if (is_function(*scope) && level-- == 0) {
      found.insert(found.begin(), list_of(*scope, Kind::kFunction));
    }
  }
  if (found.empty()) return found;
  Dwarf_Die outermost = scopes.front();
  Dwarf_Die unit;
  if (dwarf_diecu(&outermost, &unit, nullptr, nullptr) != nullptr) {
    found.push_back(is_in_fortran(unit) ? module_variables() : list_of(unit, Kind::kGlobal));
  }
  return found;
}

}  // namespace xfertrace
