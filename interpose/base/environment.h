#pragma once

#include <cstdlib>
#include <string>

namespace xfertrace {

// The variable's value, or the empty string.
inline std::string environment(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace xfertrace
