// The named ranges that the program opens and closes.
#pragma once

#include <cstdint>
#include <string_view>

namespace xfertrace {

// Ranges nest within their domain.
void push_range(const void* domain, std::string_view name);
void pop_range(const void* domain);

// These belong to the process: any thread may end one, and they need not nest.
uint64_t start_range(std::string_view name);
void end_range(uint64_t id);

// The string id of this thread's innermost range, else of the newest started one, or 0.
uint32_t current_range();

}  // namespace xfertrace
