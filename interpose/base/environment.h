#pragma once

#include <cstdlib>
#include <string>

namespace xfertrace {

// Returns the variable's value, or the empty string if it is not set.
inline std::string environment(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace xfertrace
