#include "dwarf/linked_files.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>

namespace xfertrace {
namespace {

namespace fs = std::filesystem;

bool is_special(const fs::path& path) {
  std::error_code ignored;
  return fs::is_other(path, ignored);
}

const char* text_of(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute;
  return dwarf_formstring(dwarf_attr(&die, name, &attribute));
}

bool has_special_split_file(Dwarf_Die unit, const fs::path& directory) {
  const char* name = text_of(unit, DW_AT_dwo_name);
  if (name == nullptr) name = text_of(unit, DW_AT_GNU_dwo_name);
  if (name == nullptr) return false;
  const char* built_in = text_of(unit, DW_AT_comp_dir);
  return is_special(directory / name) ||
         (built_in != nullptr && is_special(directory / built_in / name));
}

}  // namespace

bool links_to_special_file(Dwarf* dwarf, const fs::path& path) {
  std::error_code ignored;
  const fs::path real = fs::canonical(path, ignored);
  const char* shared = nullptr;
  const void* id = nullptr;
  if (dwelf_dwarf_gnu_debugaltlink(dwarf, &shared, &id) > 0 &&
      is_special(real.parent_path() / shared)) {
    return true;
  }
  Dwarf_CU* unit = nullptr;
  Dwarf_Die die;
  while (dwarf_get_units(dwarf, unit, &unit, nullptr, nullptr, &die, nullptr) == 0) {
    if (has_special_split_file(die, real.parent_path())) return true;
  }
  return is_special(real.string() + ".dwp");
}

}  // namespace xfertrace
