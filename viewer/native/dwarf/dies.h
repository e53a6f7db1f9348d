// Small helpers over libdw's debugging information entries.
#pragma once

#include <dwarf.h>
#include <elfutils/libdw.h>

#include <cstdint>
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

inline std::string absolute(const char* file, Dwarf_Die unit) {
  if (file == nullptr) return {};
  Dwarf_Attribute attribute;
  const char* directory = dwarf_formstring(dwarf_attr_integrate(&unit, DW_AT_comp_dir, &attribute));
  return *file == '/' || directory == nullptr ? file : std::string(directory) + "/" + file;
}

inline int tag_of(Dwarf_Die die) { return dwarf_tag(&die); }

// A scope's variables and parameters, with those that GCC lists in a parameter pack.
inline std::vector<Dwarf_Die> variables_in(Dwarf_Die scope) {
  std::vector<Dwarf_Die> found;
  for (const Dwarf_Die child : children_of(scope)) {
    const int tag = tag_of(child);
    if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter) found.push_back(child);
    if (tag != DW_TAG_GNU_formal_parameter_pack) continue;
    for (const Dwarf_Die packed : children_of(child)) found.push_back(packed);
  }
  return found;
}

inline bool is_function(Dwarf_Die die) {
  return tag_of(die) == DW_TAG_subprogram || tag_of(die) == DW_TAG_inlined_subroutine;
}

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

inline std::optional<uint64_t> static_address(Dwarf_Die variable) {
  Dwarf_Attribute location;
  Dwarf_Op* operations = nullptr;
  size_t count = 0;
  if (dwarf_attr(&variable, DW_AT_location, &location) == nullptr ||
      dwarf_getlocation(&location, &operations, &count) != 0 || count != 1) {
    return std::nullopt;
  }
  if (operations->atom == DW_OP_addr) return operations->number;
  Dwarf_Attribute indexed;
  Dwarf_Addr address = 0;
  if ((operations->atom != DW_OP_addrx && operations->atom != DW_OP_GNU_addr_index) ||
      dwarf_getlocation_attr(&location, operations, &indexed) != 0 ||
      dwarf_formaddr(&indexed, &address) != 0) {
    return std::nullopt;
  }
  return address;
}

// dwarf_decl_file refuses file 0, which is where Clang's DWARF 5 has the main source.
inline std::string file_of(Dwarf_Die die) {
  Dwarf_Attribute attribute;
  Dwarf_Word index = 0;
  Dwarf_Die unit;
  Dwarf_Files* files = nullptr;
  if (dwarf_formudata(dwarf_attr_integrate(&die, DW_AT_decl_file, &attribute), &index) != 0 ||
      dwarf_cu_die(attribute.cu, &unit, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr) ==
          nullptr ||
      dwarf_getsrcfiles(&unit, &files, nullptr) != 0) {
    return {};
  }
  return absolute(dwarf_filesrc(files, index, nullptr, nullptr), unit);
}

// Returns the entry's type, with typedefs and qualifiers removed.
inline std::optional<Dwarf_Die> type_of(Dwarf_Die die) {
  Dwarf_Attribute attribute;
  Dwarf_Die type;
  if (dwarf_formref_die(dwarf_attr_integrate(&die, DW_AT_type, &attribute), &type) == nullptr ||
      dwarf_peel_type(&type, &type) != 0) {
    return std::nullopt;
  }
  // With -fdebug-types-section, a unit may have only a stub that refers to the type's own unit.
  dwarf_formref_die(dwarf_attr(&type, DW_AT_signature, &attribute), &type);
  return type;
}

}  // namespace xfertrace
