// The calls by which a profiler inside the program claims CUPTI.
#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_profiler_target.h>

#include "device_times.h"
#include "loader/thunk.h"
#include "record/flusher.h"

namespace xfertrace {
namespace {

void claim(Invocation& invocation, const auto&... /*arguments*/) { cupti::hand_over(invocation); }

}  // namespace

#define HOOK(name) \
  XFERTRACE_DEFINE_HOOK(Row_##name, Api::NO_API, #name, #name, 0, decltype(&::name), kState, claim)
#include "hooks.def"
#undef HOOK

std::span<Hook* const> cupti_hooks() {
#define HOOK(name) &Row_##name::hook,
  static constexpr std::initializer_list<Hook*> kHooks = {
#include "hooks.def"
  };
#undef HOOK
  return kHooks;
}

// The driver calls this as it starts, if CUDA_INJECTION64_PATH names the recorder. If that happens
// outside any hook, the caller was loaded with RTLD_DEEPBIND and bypasses all hooks. Starting CUPTI
// here lets its copies at least appear as device records without a call.
extern "C" [[gnu::visibility("default")]] int InitializeInjection() {
  if (!is_inside_hook()) {
    guarded([] {
      cupti::start();
      Flusher::get().notice_call();
    });
  }
  return 1;
}

}  // namespace xfertrace
