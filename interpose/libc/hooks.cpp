#include "libc/hooks.h"

#include <dlfcn.h>
#include <sys/stat.h>

#include <cstdio>
#include <mutex>
#include <vector>

#include "base/range_map.h"
#include "linker/dlerror_guard.h"
#include "linker/imports.h"
#include "linker/real_symbols.h"
#include "pjrt/transfers.h"
#include "record/guarded.h"
#include "record/sampling.h"
#include "record/window.h"
#include "record/writer.h"
#include "staging/allocations.h"
#include "staging/bounces.h"
#include "staging/pieces.h"

namespace xfertrace::staging {
namespace {

using CopyFunction = void* (*)(void*, const void*, size_t);

// Each is set before its hook can be called.
constinit std::atomic<CopyFunction> real_memcpy, real_memmove;
constinit std::atomic<ssize_t (*)(int, void*, size_t)> real_read;
constinit std::atomic<ssize_t (*)(int, void*, size_t, off_t)> real_pread;
constinit std::atomic<size_t (*)(void*, size_t, size_t, FILE*)> real_fread;
constinit std::atomic<void*(*)(size_t)> real_malloc, real_python_malloc;
constinit std::atomic<int (*)(void**, size_t, size_t)> real_posix_memalign;
constinit std::atomic<void (*)(void*)> real_free, real_python_free;

// What the driver copies or allocates during a GPU call is part of that call's time.
bool is_bounce(const void* target, const void* source) {
  return is_window_open() && !is_inside_hook() &&
         may_be_bounce(address_of(target), address_of(source));
}

[[gnu::noinline]] void* copy_large(void* target, const void* source, size_t bytes,
                                   CopyFunction real) {
  if (!is_bounce(target, source)) return real(target, source, bytes);
  const uint64_t start = now();
  real(target, source, bytes);
  const HostCopy copy{address_of(target), address_of(source), bytes, start, now()};
  guarded([&] {
    if (!pjrt::claim_host_copy(copy)) note_host_copy(copy);
  });
  return target;
}

template <std::atomic<CopyFunction>& real>
void* hooked_copy(void* target, const void* source, size_t bytes) {
  if (bytes >= kLeastBytes) [[unlikely]] {
    return copy_large(target, source, bytes, real);
  }
  return real.load()(target, source, bytes);
}

// `read` gives a number of items, or a negative one.
auto read_into(void* target, size_t count, size_t item_size, const auto& descriptor,
               const auto& read) {
  if (count * item_size < kLeastBytes || !is_bounce(target, nullptr)) return read();
  const uint64_t start = now();
  const auto items = read();
  const HostCopy copy{address_of(target), 0, items > 0 ? items * item_size : 0, start, now()};
  guarded([&] {
    // Reading a pipe or a socket is mostly waiting for its other end.
    struct stat status{};
    if (fstat(descriptor(), &status) == 0 && S_ISREG(status.st_mode)) note_host_copy(copy);
  });
  return items;
}

ssize_t hooked_read(int file, void* target, size_t bytes) {
  return read_into(
      target, bytes, 1, [=] { return file; },
      [=] { return real_read.load()(file, target, bytes); });
}

ssize_t hooked_pread(int file, void* target, size_t bytes, off_t offset) {
  return read_into(
      target, bytes, 1, [=] { return file; },
      [=] { return real_pread.load()(file, target, bytes, offset); });
}

size_t hooked_fread(void* target, size_t item_size, size_t count, FILE* file) {
  return read_into(
      target, count, item_size, [=] { return fileno(file); },
      [=] { return real_fread.load()(target, item_size, count, file); });
}

bool is_followed(size_t bytes) {
  return bytes >= kLeastBytes && is_window_open() && !is_inside_hook() && follows_allocations();
}

// Whether the block is an upload's temporary depends on whether a launch comes between the two.
void follow(void* block, size_t bytes, uint64_t start) {
  guarded([&] {
    note_allocation(address_of(block), bytes, start);
    end_series_of_launches();
  });
}

template <std::atomic<void* (*)(size_t)>& real>
void* hooked_malloc(size_t bytes) {
  if (!is_followed(bytes)) return real.load()(bytes);
  const uint64_t start = now();
  void* block = real.load()(bytes);
  follow(block, bytes, start);
  return block;
}

int hooked_posix_memalign(void** block, size_t alignment, size_t bytes) {
  if (!is_followed(bytes)) return real_posix_memalign.load()(block, alignment, bytes);
  const uint64_t start = now();
  const int result = real_posix_memalign.load()(block, alignment, bytes);
  if (result == 0) follow(*block, bytes, start);
  return result;
}

template <std::atomic<void (*)(void*)>& real>
void hooked_free(void* block) {
  if (!may_be_temporary(address_of(block))) return real.load()(block);
  const uint64_t start = now();
  real.load()(block);
  guarded([&] { note_release(address_of(block), start); });
}

// Adds a redirection to the function that the program's modules reach by that name.
template <class Function>
void add(std::vector<Redirection>& all, const char* symbol, std::atomic<Function>& real,
         Function hook) {
  void* found = real_dlsym()(RTLD_DEFAULT, symbol);
  // A program that is not position-independent, such as Debian's Python, has a stub for each
  // function whose address it takes, and the look-up finds that. The definition is then presumably
  // the next one, if there is any, which only an import that is already bound can confirm.
  const bool is_in_program = found != nullptr && library_of(found).empty();
  if (void* next = is_in_program ? find_global_symbol(symbol) : nullptr) found = next;
  if (found == nullptr) return;
  real = reinterpret_cast<Function>(found);
  all.push_back({symbol, found, reinterpret_cast<const void*>(hook), !is_in_program});
}

struct CopyHooks {
  // A library that is loaded with RTLD_DEEPBIND would bind these to other code that does the same.
  static constexpr bool kTakesUnbound = true;

  static void list(std::vector<Redirection>& all) {
    add(all, "memcpy", real_memcpy, &hooked_copy<real_memcpy>);
    add(all, "memmove", real_memmove, &hooked_copy<real_memmove>);
    add(all, "read", real_read, &hooked_read);
    add(all, "pread", real_pread, &hooked_pread);
    add(all, "pread64", real_pread, &hooked_pread);
    add(all, "fread", real_fread, &hooked_fread);
  }

  static bool is_wanted_in(std::string_view file) {
    return !file.starts_with("libcuda.") && !file.starts_with("libcupti.") &&
           !file.starts_with("libnvidia-");
  }
};

struct AllocationHooks {
  // Such a library could bind these to another allocator, which must then get all of its calls.
  static constexpr bool kTakesUnbound = false;

  static void list(std::vector<Redirection>& all) {
    add(all, "malloc", real_malloc, &hooked_malloc<real_malloc>);
    add(all, "posix_memalign", real_posix_memalign, &hooked_posix_memalign);
    add(all, "free", real_free, &hooked_free<real_free>);
    // NumPy uses these from version 2.5.
    add(all, "PyMem_RawMalloc", real_python_malloc, &hooked_malloc<real_python_malloc>);
    add(all, "PyMem_RawFree", real_python_free, &hooked_free<real_python_free>);
  }

  static bool is_wanted_in(std::string_view file) {
    return file == "libc10.so" || file.starts_with("_multiarray_umath.");
  }
};

template <class Hooks>
void install() {
  struct State {
    std::atomic<bool> is_busy{false};
    std::optional<ImportRedirector> redirector;
  };
  // No thread waits here for another, which could be waiting for the dynamic linker.
  State& state = ProcessLocal<State>::get();
  if (state.is_busy.exchange(true)) return;
  const uint64_t start = now();
  if (!state.redirector) {
    const DlerrorGuard guard;
    std::vector<Redirection> all;
    Hooks::list(all);
    for (Redirection& redirection : all) redirection.takes_unbound &= Hooks::kTakesUnbound;
    state.redirector.emplace(std::move(all), Hooks::is_wanted_in);
  }
  if (state.redirector->visit_new_modules()) emit_stall(pb::Stall::Reason::INSPECTION, start);
  state.is_busy = false;
}

}  // namespace

void hook_host_copies() { install<CopyHooks>(); }
void hook_array_allocations() { install<AllocationHooks>(); }

}  // namespace xfertrace::staging
