// The named ranges that the program opens and closes on each thread.
#pragma once

#include <cstdint>
#include <string_view>

namespace xfertrace {

// Ranges nest within their domain.
void push_range(const void* domain, std::string_view name);
void pop_range(const void* domain);

// The string id of this thread's innermost range, or 0.
uint32_t current_range();

}  // namespace xfertrace
