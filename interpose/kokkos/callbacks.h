// What the recorder does when Kokkos reports an allocation or a region. The signatures are those of
// Kokkos_Profiling_C_Interface.h.
#pragma once

#include <array>
#include <cstdint>

namespace xfertrace::kokkos {

struct SpaceHandle {
  std::array<char, 64> name;
};

// This is only the first member of the real structure.
struct ToolSettings {
  bool requires_global_fencing;
};

void allocate_data(SpaceHandle space, const char* label, const void* pointer, uint64_t bytes);
void deallocate_data(SpaceHandle space, const char* label, const void* pointer, uint64_t bytes);
void push_region(const char* name);
void pop_region();

// Tells Kokkos not to fence before each of the two region callbacks.
void request_tool_settings(uint32_t count, ToolSettings* settings);

}  // namespace xfertrace::kokkos
