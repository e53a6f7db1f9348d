#include "stand_in.h"

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace Kokkos {
namespace {

Tools::Experimental::DataCallback allocate, deallocate;
void (*push)(const char*);
void (*pop)();
void (*request_settings)(uint32_t, Kokkos_Tools_ToolSettings*);
Kokkos_Tools_ToolSettings settings;
bool has_started;

template <class Callback>
void look_up(void* tool, const char* name, Callback& callback) {
  callback = reinterpret_cast<Callback>(dlsym(tool, name));
}

template <class Callback, class... Arguments>
void fence_and_call(Callback callback, Arguments... arguments) {
  if (callback == nullptr) return;
  if (settings.requires_global_fencing) fence("tool");
  callback(arguments...);
}

}  // namespace

void initialize() {
  const char* older = std::getenv("KOKKOS_PROFILE_LIBRARY");
  const char* newer = std::getenv("KOKKOS_TOOLS_LIBS");
  if (older != nullptr && newer != nullptr && std::strcmp(older, newer) != 0) std::abort();
  const std::string tools = newer != nullptr ? newer : older != nullptr ? older : "";
  if (!tools.empty()) {
    void* tool = dlopen(tools.substr(0, tools.find(';')).c_str(), RTLD_NOW | RTLD_GLOBAL);
    look_up(tool, "kokkosp_push_profile_region", push);
    look_up(tool, "kokkosp_pop_profile_region", pop);
    look_up(tool, "kokkosp_allocate_data", allocate);
    look_up(tool, "kokkosp_deallocate_data", deallocate);
    look_up(tool, "kokkosp_request_tool_settings", request_settings);
  }
  settings.requires_global_fencing = true;
  if (request_settings != nullptr) request_settings(1, &settings);
  has_started = true;
}

bool is_initialized() { return has_started; }
void fence(const std::string& /*name*/) { std::puts("fence"); }

namespace Tools {

bool profileLibraryLoaded() { return allocate || deallocate || push || pop || request_settings; }

void allocateData(const char* label, const void* pointer, uint64_t bytes) {
  if (allocate != nullptr) allocate({"Cuda"}, label, pointer, bytes);
}

void pushRegion(const char* name) { fence_and_call(push, name); }
void popRegion() { fence_and_call(pop); }

namespace Experimental {

DataCallback get_callbacks() { return allocate; }
void set_allocate_data_callback(DataCallback callback) { allocate = callback; }
void set_deallocate_data_callback(DataCallback callback) { deallocate = callback; }
void set_push_region_callback(void (*callback)(const char*)) { push = callback; }
void set_pop_region_callback(void (*callback)()) { pop = callback; }
void set_request_tool_settings_callback(void (*callback)(uint32_t, Kokkos_Tools_ToolSettings*)) {
  request_settings = callback;
}

}  // namespace Experimental
}  // namespace Tools
}  // namespace Kokkos
