// Finds functions that a module does not export, in the symbol tables of its file.
#pragma once

#include <link.h>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace xfertrace {

// The address of each function, by its mangled name.
using Functions = std::map<std::string, uintptr_t, std::less<>>;

// Returns the wanted functions that the module defines, whether it exports them or not. Returns
// none if the file cannot be read, or is no longer the one that was loaded.
Functions functions_in_file(const dl_phdr_info& module, bool (*is_wanted)(std::string_view name));

}  // namespace xfertrace
