// The part of Kokkos 4 that starts a tool, as Debian has only version 3.4, and only as a shared
// library. The functions that the recorder looks for have the mangled names of the real ones.
#pragma once

#include <cstdint>
#include <string>

struct Kokkos_Profiling_SpaceHandle {
  char name[64];
};

struct Kokkos_Tools_ToolSettings {
  bool requires_global_fencing;
};

namespace Kokkos {

void initialize();
bool is_initialized();
// Prints a line.
void fence(const std::string& name);

namespace Tools {

bool profileLibraryLoaded();
void allocateData(const char* label, const void* pointer, uint64_t bytes);
void pushRegion(const char* name);
void popRegion();

namespace Experimental {

using DataCallback = void (*)(Kokkos_Profiling_SpaceHandle, const char*, const void*, uint64_t);

// The real one returns them all.
DataCallback get_callbacks();
void set_allocate_data_callback(DataCallback callback);
void set_deallocate_data_callback(DataCallback callback);
void set_push_region_callback(void (*callback)(const char*));
void set_pop_region_callback(void (*callback)());
void set_request_tool_settings_callback(void (*callback)(uint32_t, Kokkos_Tools_ToolSettings*));

}  // namespace Experimental
}  // namespace Tools
}  // namespace Kokkos
