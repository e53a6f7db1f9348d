// One hooked function, and the ways in which a call can reach it.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <span>
#include <string_view>

#include "record/events.h"
#include "record/window.h"

namespace xfertrace {

// A process can hold several implementations of one function: those of two OpenCL loaders, or the
// different pointers that dlsym and cuGetProcAddress return. Each implementation gets a route,
// which is an entry point of the hook that forwards to that implementation. Route 0 is the exported
// symbol.
inline constexpr size_t kRoutes = 6;

class Hook {
 public:
  using Entry = void* (*)(size_t route);

  constexpr Hook(Api api, const char* symbol, const char* name, int since, Entry entry,
                 Level level = Level::kState) noexcept
      : level_(level),
        api_(api),
        symbol_(symbol),
        name_(name),
        since_(since),
        per_thread_(symbol_.ends_with("_ptds") || symbol_.ends_with("_ptsz")),
        entry_(entry) {}

  [[nodiscard]] Api api() const { return api_; }
  // The symbol is the exported name, such as cuMemcpyHtoD_v2_ptds. The name lacks the version and
  // stream suffixes. Both are followed by a zero byte, so data() is a C string.
  [[nodiscard]] std::string_view symbol() const { return symbol_; }
  [[nodiscard]] std::string_view name() const { return name_; }
  // The string id of name() in this process's trace.
  [[nodiscard]] uint32_t name_id() const;
  // The CUDA version that brought this variant.
  [[nodiscard]] int since() const { return since_; }
  // Whether stream 0 means the calling thread's default stream.
  [[nodiscard]] bool per_thread() const { return per_thread_; }

  // If not, a call goes straight to the real function.
  [[nodiscard]] bool is_wanted() const {
    return recording_level.load(std::memory_order_relaxed) >= level_;
  }

  // Returns the real function that a route forwards to, or null if no library has it.
  void* target(size_t route, const void* caller) {
    void* known = known_target(route);
    return known != nullptr ? known : exported_target(caller);
  }
  // It is null before the first call, and wherever the function depends on the caller.
  [[nodiscard]] void* known_target(size_t route) const {
    return targets_[route].load(std::memory_order_acquire);
  }

  // Returns the function that the dynamic linker would have given `caller` without the recorder.
  void* exported_target(const void* caller);

  // Returns an entry point that records a call and forwards it to `real`. If every route is taken,
  // it notes that in the trace and returns `real` itself.
  void* wrap(void* real);

 private:
  void* find_target(const void* caller);

  // A call that goes straight through reads only the first two, which share a cache line.
  alignas(64) std::array<std::atomic<void*>, kRoutes> targets_{};
  Level level_;
  Api api_;
  std::string_view symbol_;
  std::string_view name_;
  int since_;
  bool per_thread_;
  Entry entry_;
  mutable std::atomic<uint64_t> name_id_{0};  // with the fork generation in its upper half
};

// These are defined in the hooks.cpp of cuda/, opencl/ and cupti/.
std::span<Hook* const> cuda_hooks();
std::span<Hook* const> opencl_hooks();
std::span<Hook* const> cupti_hooks();

// Returns the hook with exactly this exported symbol, or null.
Hook* find_hook(std::string_view symbol);

// Notes in the trace that the program got a function whose calls go unrecorded.
void report_unhooked(std::string_view function);

}  // namespace xfertrace
