#include "loader/hook.h"

#include "loader/invocation.h"
#include "loader/real_symbols.h"
#include "origin/modules.h"
#include "record/range_map.h"
#include "record/writer.h"

namespace xfertrace {

void* Hook::find_exported_target() {
  void* real = find_real_symbol(symbol_.data());
  if (real != nullptr) targets_[0].store(real, std::memory_order_release);
  return real;
}

void* Hook::wrap(void* real) {
  if (real == nullptr || is_recorder_code(address_of(real))) return real;
  if (target(0) == real) return entry_(0);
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
  if (!symbol.starts_with("cu") && !symbol.starts_with("cl")) return nullptr;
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
