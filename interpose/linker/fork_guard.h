// Makes fork() in other threads wait, for a limited time, while this object exists.
//
// glibc's fork() does not reset the lock on the dynamic linker's list of modules. If the recorder
// held that lock on one thread while another forked, the child would hang in its first dlopen or
// C++ exception.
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

// Calls `visit` for each loaded module, and stops early when it returns true.
template <class Visit>
void for_each_module(Visit visit) {
  // An exception must not pass through glibc's frames, so it is caught here and thrown again below.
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
