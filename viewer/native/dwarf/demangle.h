#pragma once

#include <string>

namespace xfertrace {

// The name itself, if it is no mangled C++ name or would be absurdly long.
std::string demangled(const char* name);

}  // namespace xfertrace
