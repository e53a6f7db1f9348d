// libxfertrace_check.so. It is a library of its own so that ordinary tracing never hooks the
// allocator. Each hook tells the recorder, and then does what the program asked, even if that is
// fatal.
#include <dlfcn.h>

#include <atomic>
#include <cstddef>

#include "check/interface.h"

#pragma weak xfertrace_check_start_v1
#pragma weak xfertrace_check_release_v1

namespace {

// The real function behind a hook: glibc's, or that of another preloaded allocator.
template <class Function>
class Next {
 public:
  explicit constexpr Next(const char* name) : name_(name) {}

  // Null only for a call that dlsym itself makes during the look-up.
  Function* get() {
    static thread_local bool is_looking = false;
    if (function_ == nullptr && !is_looking) {
      is_looking = true;
      function_ = reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name_));
      is_looking = false;
    }
    return function_;
  }

 private:
  const char* name_;
  std::atomic<Function*> function_{nullptr};
};

constinit Next<void(void*)> next_free("free");
constinit Next<void*(void*, size_t)> next_realloc("realloc");
constinit Next<int(void*, size_t)> next_munmap("munmap");
constinit Next<size_t(void*)> next_size_of("malloc_usable_size");
size_t (*size_of)(void*) = nullptr;
std::atomic<bool> has_recorder{false};

const void* library_of(auto* function) {
  Dl_info found{};
  dladdr(reinterpret_cast<void*>(function), &found);
  return found.dli_fbase;
}

[[gnu::constructor]] void at_load() {
  next_realloc.get();
  next_munmap.get();
  // Use malloc_usable_size only if it comes from the same library as free, since one allocator
  // would misread another's blocks.
  if (library_of(next_free.get()) == library_of(next_size_of.get())) size_of = next_size_of.get();
  if (xfertrace_check_start_v1 == nullptr) return;
  xfertrace_check_start_v1();
  has_recorder = true;
}

void report_release(const char* function, void* address, size_t bytes, const void* caller) {
  if (address != nullptr && has_recorder.load(std::memory_order_relaxed)) {
    xfertrace_check_release_v1(function, address, bytes, size_of, caller);
  }
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void free(void* block) noexcept {
  report_release("free", block, 0, __builtin_return_address(0));
  if (auto* next = next_free.get()) next(block);
}

void* realloc(void* block, size_t bytes) noexcept {
  report_release("realloc", block, 0, __builtin_return_address(0));
  auto* next = next_realloc.get();
  return next != nullptr ? next(block, bytes) : nullptr;
}

int munmap(void* address, size_t bytes) noexcept {
  if (bytes != 0) report_release("munmap", address, bytes, __builtin_return_address(0));
  auto* next = next_munmap.get();
  return next != nullptr ? next(address, bytes) : -1;
}
}
#pragma GCC visibility pop
