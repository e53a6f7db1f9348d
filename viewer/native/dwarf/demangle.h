#pragma once

#include <string>

namespace xfertrace {

// Returns `name` unchanged if it is not a mangled C++ name, or if the result would exceed 256 KiB.
std::string demangled(const char* name);

}  // namespace xfertrace
