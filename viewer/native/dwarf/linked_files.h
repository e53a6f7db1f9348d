#pragma once

#include <elfutils/libdw.h>

#include <filesystem>

namespace xfertrace {

// Whether the DWARF refers to another file that is a pipe, a device or the like. libdw opens such
// files by itself, and would block on a pipe for ever.
bool links_to_special_file(Dwarf* dwarf, const std::filesystem::path& path);

}  // namespace xfertrace
