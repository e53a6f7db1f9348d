// The named ranges that the program opens and closes.
#pragma once

#include <cstdint>
#include <string_view>

namespace xfertrace {

// Pushed ranges belong to a thread, and nest within their domain, which is NVTX's or Kokkos'.
void push_range(const void* domain, std::string_view name);
void pop_range(const void* domain);

// Started ranges belong to the process: any thread may end one, and they need not nest.
uint64_t start_range(std::string_view name);
void end_range(uint64_t id);

// Returns the string id of the name of this thread's innermost pushed range. Without one, it
// returns that of the newest started range, or else 0.
uint32_t current_range();

}  // namespace xfertrace
