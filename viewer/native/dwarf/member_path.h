#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace xfertrace {

// Follows a sighting through a variable's type, and returns the expression for what it led to:
// `grid.rho` or `this->data`, without subscripts or a library's private members. `offset` is that
// of the sighted place in the variable. Nothing if the types allow no pointer there.
std::optional<std::string> member_path(Dwarf_Die variable, uint64_t offset,
                                       std::span<const uint64_t> hops, bool is_address);

}  // namespace xfertrace
