// The hook on dlsym. The CUDA runtime, OpenCV and most language bindings find the driver with
// dlopen and dlsym, which would bypass the recorder's preloaded symbols.
#include <dlfcn.h>

#include <algorithm>

#include "base/processor.h"
#include "base/range_map.h"
#include "kokkos/look_up.h"
#include "linker/dlerror_guard.h"
#include "linker/real_symbols.h"
#include "linker/shadowed_variables.h"
#include "loader/hook.h"
#include "loader/invocation.h"
#include "loader/thunk.h"
#include "pjrt/hooks.h"

namespace xfertrace {
namespace {

XFERTRACE_UNSANITIZED Dlsym next_dlsym() {
  static constinit void* known = nullptr;
  return reinterpret_cast<Dlsym>(next_function("dlsym", known));
}

// Fails as the look-up would without the recorder's exports, which includes setting dlerror.
void* fail_lookup(void* /*handle*/, const char* symbol) {
  // The volatile prevents a tail call, as RTLD_NEXT must search on from this library.
  void* volatile found = real_dlsym()(RTLD_NEXT, symbol);
  return found;
}

void* look_up_and_wrap(void* handle, const char* symbol) {
  void* found = next_dlsym()(handle, symbol);
  if (found == nullptr) return nullptr;
  Hook& hook = *find_hook(symbol);
  // A look-up through the program's own handle finds our export even when no driver is loaded. The
  // program must not take that for a driver.
  const bool is_ours = is_recorder_code(address_of(found));
  if (is_ours && hook.exported_target(nullptr) == nullptr) return fail_lookup(handle, symbol);
  const int error = errno;
  try {
    found = hook.wrap(found);
  } catch (const std::bad_alloc&) {
    give_up_for_lack_of_memory();
  }
  errno = error;
  return found;
}

void* look_up_plugin(void* handle, const char* symbol) {
  void* found = next_dlsym()(handle, symbol);
  return found != nullptr ? pjrt::wrap_entry_point(found) : nullptr;
}

void* look_up_kokkos_callback(void* handle, const char* symbol) {
  void* found = next_dlsym()(handle, symbol);
  guarded([&] { found = kokkos::callback_for(handle, symbol, found); });
  return found;
}

// Whether the look-up comes from the recorder or from NVIDIA's libraries, which look up their own
// functions and must get the real ones.
bool is_drivers_own(const Hook& hook, const void* caller) {
  if (call_context.inside_recorder) return true;
  if (hook.api() == Api::OpenCL) return false;
  if (call_context.forwarding != nullptr) return true;
  const std::string_view file = file_name_in(library_of(caller));
  constexpr std::array kDrivers = {"libcuda.so", "libcupti.so", "libnvidia-opencl.so"};
  return std::ranges::any_of(kDrivers, [file](const char* name) { return file.starts_with(name); });
}

// Whether a look-up by RTLD_DEFAULT or RTLD_NEXT would find the function, if not for our export.
bool exists_for(const void* caller, void* handle, Hook& hook) {
  const char* symbol = hook.symbol().data();
  if (handle == RTLD_DEFAULT) {
    // The program's handle stands in for RTLD_DEFAULT here. This library is linked with -Bsymbolic,
    // so its own search of RTLD_DEFAULT would begin with itself.
    const DlerrorGuard guard;
    const void* first = real_dlsym()(dlopen(nullptr, RTLD_LAZY), symbol);
    if (first != nullptr && !is_recorder_code(address_of(first))) return true;
  }
  // The program itself cannot see into a library that was loaded with RTLD_LOCAL.
  const bool is_program = library_of(caller).empty();
  return (is_program ? find_global_symbol(symbol) : hook.exported_target(caller)) != nullptr;
}

Dlsym route_hooked(void* handle, Hook& hook, const void* caller) {
  try {
    if (is_drivers_own(hook, caller)) return next_dlsym();
    unshadow_variables(caller);
    if (handle != RTLD_NEXT && handle != RTLD_DEFAULT) return look_up_and_wrap;
    return exists_for(caller, handle, hook) ? next_dlsym() : fail_lookup;
  } catch (const std::bad_alloc&) {
    give_up_for_lack_of_memory();
    return next_dlsym();
  }
}

// A quick filter: every hooked name starts with "cu" or "cl", followed by a capital or, for CUPTI,
// by "p". No name in the C library does, so those look-ups skip the hook tables.
XFERTRACE_UNSANITIZED bool may_be_hooked(const char* symbol) {
  if (symbol == nullptr || symbol[0] != 'c' || (symbol[1] != 'u' && symbol[1] != 'l')) return false;
  return (symbol[2] >= 'A' && symbol[2] <= 'Z') || symbol[2] == 'p';
}

// Returns the rest of `symbol`, or null if it does not start with `prefix`. It cannot use strncmp,
// which a sanitizer that is starting may have intercepted but not yet found.
XFERTRACE_UNSANITIZED const char* after_prefix(const char* symbol, const char* prefix) {
  if (symbol == nullptr) return nullptr;
  for (; *prefix != 0 && *prefix == *symbol; ++prefix) ++symbol;
  return *prefix == 0 ? symbol : nullptr;
}

// Returns the function that our exported dlsym should jump to. It does not call it, because
// RTLD_NEXT and RTLD_DEFAULT depend on the caller, so glibc must see the program's return address.
[[gnu::used]] Dlsym route(void* handle, const char* symbol,
                          const void* caller) asm("xfertrace_route_dlsym");

XFERTRACE_UNSANITIZED Dlsym route(void* handle, const char* symbol, const void* caller) {
  if (handle != RTLD_NEXT && handle != RTLD_DEFAULT) {
    const char* rest = after_prefix(symbol, pjrt::kEntryPoint);
    if (rest != nullptr && *rest == 0) return look_up_plugin;
    if (after_prefix(symbol, kokkos::kCallbackPrefix) != nullptr) return look_up_kokkos_callback;
  }
  Hook* hook = may_be_hooked(symbol) ? find_hook(symbol) : nullptr;
  return hook != nullptr ? route_hooked(handle, *hook, caller) : next_dlsym();
}

}  // namespace
}  // namespace xfertrace

XFERTRACE_EXPORT_ROUTED("dlsym", "xfertrace_route_dlsym");

// After a library is unloaded, other code can be loaded at its addresses. The count tells the
// caches that are keyed by address to check their entries.
extern "C" [[gnu::visibility("default")]] int dlclose(void* handle) noexcept {
  const int result = xfertrace::real_dlclose(handle);
  ++xfertrace::dlclose_count;
  return result;
}
