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

Declaration declare(Kind kind, Dwarf_Die die) {
  const std::optional<Dwarf_Die> type = type_of(die);
  Declaration declaration{kind, name_of(die), file_of(die)};
  dwarf_decl_line(&die, &declaration.line);
  declaration.is_number =
      type && (tag_of(*type) == DW_TAG_base_type || tag_of(*type) == DW_TAG_enumeration_type);
  return declaration;
}

void add_members(Dwarf_Die record, int depth, std::vector<Declaration>& into) {
  for (const Dwarf_Die child : children_of(record)) {
    const std::optional<Dwarf_Die> base = type_of(child);
    if (tag_of(child) == DW_TAG_member) into.push_back(declare(Kind::kMember, child));
    if (tag_of(child) == DW_TAG_inheritance && base && depth < kDeepestNesting) {
      add_members(*base, depth + 1, into);
    }
  }
}

void add_globals(Dwarf_Die parent, int depth, std::vector<Declaration>& into) {
  for (const Dwarf_Die child : children_of(parent)) {
    const int tag = tag_of(child);
    if (tag == DW_TAG_variable) into.push_back(declare(Kind::kGlobal, child));
    const bool holds_globals =
        tag == DW_TAG_module || (tag == DW_TAG_namespace && name_of(child) != "std");
    if (holds_globals && depth < kDeepestNesting) add_globals(child, depth + 1, into);
  }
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

// `self` gets the type of `this`, if the scope has one.
void add_own(Dwarf_Die scope, std::vector<Declaration>& found, std::optional<Dwarf_Die>& self) {
  for (const Dwarf_Die child : children_of(scope)) {
    if (tag_of(child) == DW_TAG_variable) found.push_back(declare(Kind::kLocal, child));
    if (tag_of(child) != DW_TAG_formal_parameter) continue;
    if (name_of(child) == "this" && is_hidden(child)) self = type_of(child);
    if (!is_hidden(child)) found.push_back(declare(Kind::kParameter, child));
  }
}

}  // namespace

size_t Variables::list_of(Dwarf_Die owner, Kind kind) {
  const auto [entry, is_new] = numbers_.try_emplace({owner.addr, kind}, lists_.size());
  if (!is_new) return entry->second;
  List& list = lists_.emplace_back();
  if (kind == Kind::kFunction) list.declarations.push_back(declare(kind, owner));
  if (kind == Kind::kLocal) add_own(owner, list.declarations, list.self);
  if (kind == Kind::kMember) add_members(owner, 0, list.declarations);
  if (kind == Kind::kGlobal) add_globals(owner, 0, list.declarations);
  return entry->second;
}

std::vector<size_t> Variables::lists_at(uint64_t address, int level) {
  const std::vector<Dwarf_Die> scopes = code_.scopes_at(address);
  std::vector<size_t> found;
  std::optional<Dwarf_Die> self;
  for (auto scope = scopes.rbegin(); scope != scopes.rend() && level >= 0; ++scope) {
    if (level == 0) {
      found.push_back(list_of(as_written(*scope), Kind::kLocal));
      if (lists_[found.back()].self) self = lists_[found.back()].self;
    }
    if (is_function(*scope) && level-- == 0) {
      found.insert(found.begin(), list_of(*scope, Kind::kFunction));
    }
  }
  if (found.empty()) return found;
  if (const auto record = self ? type_of(*self) : std::nullopt) {
    found.push_back(list_of(*record, Kind::kMember));
  }
  Dwarf_Die outermost = scopes.front();
  Dwarf_Die unit;
  if (dwarf_diecu(&outermost, &unit, nullptr, nullptr) != nullptr) {
    found.push_back(list_of(unit, Kind::kGlobal));
  }
  return found;
}

}  // namespace xfertrace
