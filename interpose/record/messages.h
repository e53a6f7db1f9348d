#pragma once

#include <string>
#include <string_view>

namespace xfertrace {

// Writes to standard error, unless that could harm the program.
void print_text(std::string_view text);

inline void print_message(const std::string& message) {
  print_text("xfertrace: " + message + "\n");
}

}  // namespace xfertrace
