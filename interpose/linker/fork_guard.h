// glibc's fork() does not reset the lock of its list of modules. A child that was forked while
// another thread walked that list would hang in its first dlopen or exception.
#pragma once

#include <link.h>

#include <new>

namespace xfertrace {

// While one of these lives, fork() waits.
class ForkGuard {
 public:
  ForkGuard();
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;
  ~ForkGuard();

  // The handlers for pthread_atfork.
  static void before_fork();
  static void in_parent();
  static void in_child();
};

// Until `visit` returns true.
template <class Visit>
void for_each_module(Visit visit) {
  // No exception can pass through glibc's frames.
  bool lacks_memory = false;
  auto guarded = [&](dl_phdr_info& module) {
    try {
      return visit(module);
    } catch (const std::bad_alloc&) {
      return lacks_memory = true;
    }
  };
  const auto call = [](dl_phdr_info* module, size_t /*size*/, void* data) {
    return (*static_cast<decltype(guarded)*>(data))(*module) ? 1 : 0;
  };
  const ForkGuard guard;
  dl_iterate_phdr(call, &guarded);
  if (lacks_memory) throw std::bad_alloc();
}

}  // namespace xfertrace
