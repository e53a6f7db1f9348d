// How the hooks on a directive's runtime forward their calls. Each hook only looks at the
// arguments, and then jumps to the runtime with them unchanged, so it need not know how many there
// are.
#pragma once

#include "base/processor.h"
#include "directives/directives.h"
#include "loader/hook.h"

namespace xfertrace::directives {

using processor::ObservedCall;

inline Caller caller_of(const ObservedCall& call) {
  return {call.return_address, call.callers_sp()};
}

// A program can get here with no runtime only by probing for the symbol. Where there is a result,
// this one has the program run the region on the host.
inline int fail_to_offload() { return -1; }

// Shows the call to `observe`, and returns the function that `caller` would have reached.
void* route(Hook& hook, uintptr_t caller, const auto& observe) {
  void* real = hook.target(0, reinterpret_cast<const void*>(caller));
  if (real == nullptr) return reinterpret_cast<void*>(fail_to_offload);
  observe(real);
  return real;
}

}  // namespace xfertrace::directives

// Exports `name`. The expressions `caller` and `observer` can use `call`, and `observer` also
// `real`.
#define XFERTRACE_OBSERVE(name, caller, observer)                                         \
  namespace {                                                                             \
  [[gnu::used]] void* route##name(const ObservedCall& call) asm("xfertrace_" #name);      \
  void* route##name(const ObservedCall& call) {                                           \
    static constinit Hook hook(Api::NO_API, #name, #name, 0, nullptr);                    \
    return route(hook, caller, [&call]([[maybe_unused]] const void* real) { observer; }); \
  }                                                                                       \
  }                                                                                       \
  XFERTRACE_EXPORT_OBSERVED(#name, "xfertrace_" #name);
