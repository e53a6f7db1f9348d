#pragma once

#include <elfutils/libdw.h>

#include <string>
#include <string_view>

namespace xfertrace {

// The MD5 that a unit's DWARF 5 line table has for a source, in hexadecimal; empty if it has none.
std::string checksum_of(Dwarf_Die unit, const std::string& file);

}  // namespace xfertrace
