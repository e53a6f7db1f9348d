#include "loader/hook.h"

#include <dlfcn.h>

#include "base/range_map.h"
#include "linker/real_symbols.h"
#include "loader/invocation.h"
#include "loader/thunk.h"
#include "record/names.h"
#include "record/writer.h"

namespace xfertrace {

namespace {

// A cache of the real functions that are not in the global scope, keyed by call site and hook.
// Plugins that were loaded with RTLD_LOCAL can each be linked to a different OpenCL loader.
struct LocalTarget {
  void* real;
  uint64_t dlcloses;  // after another dlclose, the call site may be in another plugin
};
using LocalTargets = RangeMap<LocalTarget>;

}  // namespace

void* Hook::exported_target(const void* caller) {
  if (void* global = targets_[0].load(std::memory_order_acquire)) return global;
  // The call must reach the driver even when memory runs out. The failed attempt frees what it had
  // allocated, which may be enough for a second one.
  for (int attempt = 0; attempt < 2; ++attempt) {
    try {
      return find_target(caller);
    } catch (const std::bad_alloc&) {
      give_up_for_lack_of_memory();
    }
  }
  return real_dlsym()(RTLD_NEXT, symbol_.data());
}

void* Hook::find_target(const void* caller) {
  LocalTargets& local = ProcessLocal<LocalTargets>::get();
  const uintptr_t key = (address_of(caller) ^ address_of(this) << 24U) >> 1U;
  const auto known = local.find(key);
  if (known && known->dlcloses == dlclose_count) return known->real;

  if (void* global = find_global_symbol(symbol_.data())) {
    targets_[0].store(global, std::memory_order_release);
    return global;
  }
  void* real = find_real_symbol(symbol_.data(), caller);
  if (real != nullptr) local.insert(key, 1, {real, dlclose_count});
  return real;
}

uint32_t Hook::name_id() const {
  uint64_t known = name_id_.load(std::memory_order_relaxed);
  if (known == 0 || known >> 32U != fork_generation) [[unlikely]] {
    known = uint64_t{fork_generation} << 32U | intern(name_).id;
    name_id_.store(known, std::memory_order_relaxed);
  }
  return static_cast<uint32_t>(known);
}

void* Hook::wrap(void* real) {
  if (real == nullptr || is_recorder_code(address_of(real))) return real;
  if (find_global_symbol(symbol_.data()) == real) return entry_(0);
  for (size_t route = 1; route < kRoutes; ++route) {
    void* bound = nullptr;
    if (targets_[route].compare_exchange_strong(bound, real)) {
      keep_loaded(real);
      return entry_(route);
    }
    if (bound == real) return entry_(route);
  }
  report_unhooked(symbol_);
  return real;
}

Hook* find_hook(std::string_view symbol) {
  for (const std::span<Hook* const> table : {cuda_hooks(), opencl_hooks(), cupti_hooks()}) {
    for (Hook* hook : table) {
      if (hook->symbol() == symbol) return hook;
    }
  }
  return nullptr;
}

void report_unhooked(std::string_view function) {
  const InsideRecorder inside;
  emit(event::Loss{.kind = pb::Loss::Kind::UNHOOKED_FUNCTION, .detail = std::string(function)});
}

}  // namespace xfertrace
