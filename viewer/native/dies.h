// Small helpers over libdw's debugging information entries.
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <optional>
#include <string>
#include <vector>

namespace xfertrace {

inline std::vector<Dwarf_Die> children_of(Dwarf_Die parent) {
  std::vector<Dwarf_Die> children;
  Dwarf_Die child;
  for (int end = dwarf_child(&parent, &child); end == 0; end = dwarf_siblingof(&child, &child)) {
    children.push_back(child);
  }
  return children;
}

inline int tag_of(Dwarf_Die die) { return dwarf_tag(&die); }

// These look through abstract origins and specifications.
inline std::string name_of(Dwarf_Die die) {
  const char* name = dwarf_diename(&die);
  return name != nullptr ? name : "";
}

inline std::optional<Dwarf_Word> number_of(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  if (dwarf_formudata(dwarf_attr_integrate(&die, name, &attribute), &value) != 0)
    return std::nullopt;
  return value;
}

// Without typedefs and qualifiers.
inline std::optional<Dwarf_Die> type_of(Dwarf_Die die) {
  Dwarf_Attribute attribute;
  Dwarf_Die type;
  if (dwarf_formref_die(dwarf_attr_integrate(&die, DW_AT_type, &attribute), &type) == nullptr ||
      dwarf_peel_type(&type, &type) != 0) {
    return std::nullopt;
  }
  return type;
}

}  // namespace xfertrace
