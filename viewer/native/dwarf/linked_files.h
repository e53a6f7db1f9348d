#pragma once

#include <elfutils/libdw.h>

#include <filesystem>

namespace xfertrace {

// libdw opens the files that DWARF links to by itself, and would wait on a pipe for ever.
bool links_to_special_file(Dwarf* dwarf, const std::filesystem::path& path);

}  // namespace xfertrace
