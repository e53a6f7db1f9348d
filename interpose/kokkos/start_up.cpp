// `xfertrace run` names the recorder in KOKKOS_TOOLS_LIBS. This deals with the two cases in which
// that alone would not do, as a process starts.
#include <cstdlib>

#include "base/environment.h"
#include "kokkos/callbacks.h"
#include "linker/real_symbols.h"
#include "record/guarded.h"

namespace xfertrace::kokkos {
namespace {

constexpr const char* kToolsVariable = "KOKKOS_TOOLS_LIBS";

// `name` is the mangled name of a function in Kokkos::Tools::Experimental, without that namespace.
void* tools_function(const std::string& name) {
  return find_global_symbol(("_ZN6Kokkos5Tools12Experimental" + name).c_str());
}

template <class Callback>
bool set_callback(const char* setter, Callback* callback) {
  auto* const set = reinterpret_cast<void (*)(Callback*)>(tools_function(setter));
  if (set != nullptr) set(callback);
  return set != nullptr;
}

// Version 3.4 is the only one in which a tool can ask for a fence, but a fence has no name. It does
// not fence for callbacks unless it has loaded a tool.
bool is_version_3_4() {
  const auto takes_string = [](const std::string& function) {
    constexpr const char* kString = "ERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE";
    return find_global_symbol((function + kString).c_str()) != nullptr;
  };
  // pushRegion shows that this is how the library spells a string.
  return tools_function("4Impl18tool_invoked_fenceEj") != nullptr &&
         takes_string("_ZN6Kokkos5Tools10pushRegion") && !takes_string("_ZN6Kokkos5fence");
}

// Kokkos before 3.7 reads only KOKKOS_PROFILE_LIBRARY. Setting that would make later versions print
// a warning, and earlier ones abort if a flag names another tool. As a shared library, Kokkos can
// be given the callbacks directly instead. It replaces them if it goes on to load a tool.
void register_with_shared_kokkos() {
  if (!set_callback("26set_allocate_data_callbackEPFv28Kokkos_Profiling_SpaceHandlePKcPKvmE",
                    allocate_data)) {
    return;
  }
  set_callback("28set_deallocate_data_callbackEPFv28Kokkos_Profiling_SpaceHandlePKcPKvmE",
               deallocate_data);
  if (is_version_3_4() ||
      set_callback("34set_request_tool_settings_callbackEPFvjP25Kokkos_Tools_ToolSettingsE",
                   request_tool_settings)) {
    set_callback("24set_push_region_callbackEPFvPKcE", push_region);
    set_callback("23set_pop_region_callbackEPFvvE", pop_region);
  }
}

[[gnu::constructor]] void prepare_for_kokkos() {
  guarded_untimed([] {
    const std::string tool = environment(kToolsVariable);
    if (tool.empty() || tool != library_of(&kRecorderStart)) return;
    // A script that `run` started may have named a tool in the older variable, and Kokkos aborts if
    // the two differ.
    if (secure_getenv("KOKKOS_PROFILE_LIBRARY") != nullptr) {
      unsetenv(kToolsVariable);
    } else {
      register_with_shared_kokkos();
    }
  });
}

}  // namespace
}  // namespace xfertrace::kokkos
