#include "kokkos/registration.h"

#include <algorithm>
#include <cstdlib>
#include <set>
#include <tuple>

#include "base/locals.h"
#include "base/processor.h"
#include "base/range_map.h"
#include "kokkos/callbacks.h"
#include "linker/dynamic_section.h"
#include "linker/file_symbols.h"
#include "linker/fork_guard.h"
#include "linker/real_symbols.h"

namespace xfertrace::kokkos {
namespace {

// These are mangled names, or the starts of them.
constexpr std::string_view kExperimental = "_ZN6Kokkos5Tools12Experimental";
constexpr std::string_view kHasCallbacks = "_ZN6Kokkos5Tools20profileLibraryLoadedEv";
constexpr std::string_view kIsInitialized = "_ZN6Kokkos14is_initializedEv";
constexpr std::string_view kNamedFence = "_ZN6Kokkos5fenceERK";

bool is_needed(std::string_view name) {
  return name.starts_with(kExperimental) || name == kHasCallbacks || name == kIsInitialized ||
         name.starts_with(kNamedFence);
}

// This matches each `set_..._callback`, and `set_callbacks`. A use of `get_callbacks` says nothing
// about the program, as Kokkos' own deep_copy has one.
bool is_setter(std::string_view name) {
  if (!name.starts_with(kExperimental)) return false;
  name.remove_prefix(
      std::min(name.find_first_not_of("0123456789", kExperimental.size()), name.size()));
  name = name.substr(0, name.find('E'));
  return name.starts_with("set_") && (name.ends_with("_callback") || name.ends_with("_callbacks"));
}

bool any_module_imports_setter() {
  bool is_found = false;
  for_each_module([&is_found](const dl_phdr_info& module) {
    DynamicSection(module).for_each_import(
        [&is_found](std::string_view name, const auto&... /*entries*/) {
          is_found = is_found || is_setter(name);
        });
    return is_found;
  });
  return is_found;
}

// One copy of Kokkos. A process may have several, each linked into another module.
class Library {
 public:
  explicit Library(const dl_phdr_info& module)
      : module_(module), functions_(functions_in_file(module, is_needed)) {}

  [[nodiscard]] bool is_fresh() const {
    return answers_no(kIsInitialized) && answers_no(kHasCallbacks);
  }

  // A static Kokkos is called without an import, so the code of its module is searched instead.
  [[nodiscard]] bool module_calls_setter() const {
    std::set<uintptr_t> setters;
    for (const auto& [name, address] : functions_) {
      if (is_setter(name)) setters.insert(address);
    }
    return std::ranges::any_of(DynamicSection(module_).code(), [&](std::span<const char> code) {
      return processor::may_branch_to(code, [&](uintptr_t to) { return setters.contains(to); });
    });
  }

  void set_callbacks() const {
    constexpr const char* kAllocate =
        "26set_allocate_data_callbackEPFv28Kokkos_Profiling_SpaceHandlePKcPKvmE";
    constexpr const char* kDeallocate =
        "28set_deallocate_data_callbackEPFv28Kokkos_Profiling_SpaceHandlePKcPKvmE";
    constexpr const char* kSettings =
        "34set_request_tool_settings_callbackEPFvjP25Kokkos_Tools_ToolSettingsE";
    if (!set(kDeallocate, deallocate_data) || !set(kAllocate, allocate_data)) return;
    if (is_version_3_4() || set(kSettings, request_tool_settings)) {
      if (set("23set_pop_region_callbackEPFvvE", pop_region)) {
        std::ignore = set("24set_push_region_callbackEPFvPKcE", push_region);
      }
    }
  }

 private:
  template <class Function>
  [[nodiscard]] Function* find(std::string_view name) const {
    const auto found = functions_.find(name);
    return found != functions_.end() ? reinterpret_cast<Function*>(found->second) : nullptr;
  }

  [[nodiscard]] bool answers_no(std::string_view question) const {
    auto* const ask = find<bool()>(question);
    return ask != nullptr && !ask();
  }

  // `setter` is a mangled name without kExperimental. Returns whether Kokkos has that function.
  template <class Callback>
  [[nodiscard]] bool set(const char* setter, Callback* callback) const {
    auto* const function = find<void(Callback*)>(std::string(kExperimental) + setter);
    if (function != nullptr) function(callback);
    return function != nullptr;
  }

  // Version 3.4 is the only one in which a tool can ask for a fence, but a fence has no name. It
  // does not fence for callbacks unless it has loaded a tool.
  [[nodiscard]] bool is_version_3_4() const {
    const auto is_named_fence = [](const auto& item) {
      return item.first.starts_with(kNamedFence);
    };
    return functions_.contains(std::string(kExperimental) + "4Impl18tool_invoked_fenceEj") &&
           std::ranges::none_of(functions_, is_named_fence);
  }

  dl_phdr_info module_;
  Functions functions_;
};

// A program may read the variable in a loop, and must not pay for a search each time. After a
// dlclose, the same address may be in another module.
bool is_first_call_from(const void* caller) {
  struct Callers : RangeMap<uint64_t> {};
  Callers& callers = ProcessLocal<Callers>::get();
  const uint64_t dlcloses = dlclose_count;
  if (callers.find(address_of(caller)) == dlcloses) return false;
  callers.insert(address_of(caller), 1, dlcloses);
  return true;
}

bool user_wants_no_tool() {
  const char* tools = secure_getenv("KOKKOS_TOOLS_LIBS");
  return tools != nullptr && *tools == 0;
}

}  // namespace

void register_callbacks(const void* caller) {
  if (user_wants_no_tool() || !is_first_call_from(caller)) return;
  const std::optional<dl_phdr_info> module = module_at(caller);
  if (!module) return;
  const Library library(*module);
  // Kokkos has one set of callbacks, and one setting for their fences. A program that has code to
  // set them may run it at any time, so they are left to that program.
  if (library.is_fresh() && !any_module_imports_setter() && !library.module_calls_setter()) {
    library.set_callbacks();
  }
}

}  // namespace xfertrace::kokkos
