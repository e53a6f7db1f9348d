#include "kokkos/look_up.h"

#include <dlfcn.h>
#include <link.h>

#include <atomic>
#include <string_view>

#include "base/range_map.h"
#include "kokkos/callbacks.h"
#include "kokkos/registration.h"
#include "linker/dlerror_guard.h"
#include "linker/real_symbols.h"

namespace xfertrace::kokkos {
namespace {

constexpr std::string_view kPushRegion = "kokkosp_push_profile_region";
constexpr std::string_view kPopRegion = "kokkosp_pop_profile_region";

// Calls the recorder's callback, and then the tool's.
template <auto kOurs>
class Chain;

template <class... Arguments, void (*kOurs)(Arguments...)>
class Chain<kOurs> {
 public:
  // Only the first function that is looked up is chained. Any other belongs to a tool that the
  // first has loaded and passes events on to, and the recorder must not get those twice.
  static void* before(void* theirs) {
    void* const wanted = theirs != nullptr ? theirs : reinterpret_cast<void*>(ignore);
    void* bound = nullptr;
    const bool is_chained = theirs_.compare_exchange_strong(bound, wanted) || bound == wanted;
    return is_chained ? reinterpret_cast<void*>(call) : theirs;
  }

 private:
  static void ignore(Arguments... /*arguments*/) {}

  static void call(Arguments... arguments) {
    kOurs(arguments...);
    reinterpret_cast<decltype(kOurs)>(theirs_.load())(arguments...);
  }

  static inline std::atomic<void*> theirs_{nullptr};
};

bool is_recorder(void* tool) {
  const DlerrorGuard guard;
  link_map* library = nullptr;
  return dlinfo(tool, RTLD_DI_LINKMAP, static_cast<void*>(&library)) == 0 &&
         library->l_addr == address_of(&kRecorderStart);
}

// Kokkos fences before a region callback unless its tool asks it not to, and that setting is the
// tool's to make. So regions are taken only where they add no fence.
bool takes_regions(void* tool) {
  // Kokkos before 3.4 has no such setting, and loads a tool only through this variable or a flag.
  if (is_recorder(tool)) return secure_getenv(kFirstToolVariable) == nullptr;
  const DlerrorGuard guard;
  return real_dlsym()(tool, kPushRegion.data()) != nullptr &&
         real_dlsym()(tool, kPopRegion.data()) != nullptr;
}

}  // namespace

void* callback_for(void* tool, const char* symbol, void* found) {
  const std::string_view name = symbol;
  if (name == "kokkosp_allocate_data") return Chain<allocate_data>::before(found);
  if (name == "kokkosp_deallocate_data") return Chain<deallocate_data>::before(found);
  if (name == kPushRegion && takes_regions(tool)) return Chain<push_region>::before(found);
  if (name == kPopRegion && takes_regions(tool)) return Chain<pop_region>::before(found);
  if (name == "kokkosp_request_tool_settings" && is_recorder(tool)) {
    return reinterpret_cast<void*>(request_tool_settings);
  }
  return found;
}

}  // namespace xfertrace::kokkos
