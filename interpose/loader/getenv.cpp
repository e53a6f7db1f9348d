// The hook on getenv, which changes no answer. It is how the recorder learns that a Kokkos is
// starting, and in which module, as a static Kokkos makes no other call that could be hooked.
#include <atomic>
#include <cstdlib>
#include <cstring>

#include "kokkos/registration.h"
#include "linker/real_symbols.h"
#include "record/guarded.h"

namespace xfertrace {
namespace {

using Getenv = char* (*)(const char*);

// dlsym will not do here. It may allocate, and an allocator that is starting may be the caller.
Getenv next_getenv() {
  static constinit std::atomic<uintptr_t> known{0};
  const auto next = reinterpret_cast<Getenv>(next_function_without_dlsym("getenv", known));
  return next != nullptr ? next : secure_getenv;
}

// The search takes a lock, so it must not be left to a signal handler or a forked child.
[[gnu::constructor]] void find_next_getenv() { next_getenv(); }

}  // namespace
}  // namespace xfertrace

extern "C" [[gnu::visibility("default")]] char* getenv(const char* name) noexcept {
  if (std::strcmp(name, xfertrace::kokkos::kFirstToolVariable) == 0) {
    const void* caller = __builtin_return_address(0);
    xfertrace::guarded([caller] { xfertrace::kokkos::register_callbacks(caller); });
  }
  return xfertrace::next_getenv()(name);
}
