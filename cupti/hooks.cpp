// The calls by which a profiler inside the program claims CUPTI.
#include <cupti_activity.h>
#include <cupti_callbacks.h>

#include "device_times.h"
#include "loader/thunk.h"

namespace xfertrace {
namespace {

void claim(Invocation& /*invocation*/, const auto&... /*arguments*/) { cupti::hand_over(); }

}  // namespace

#define CUPTI_HOOKS(X) X(cuptiSubscribe) X(cuptiSubscribe_v2) X(cuptiActivityRegisterCallbacks)

#define DEFINE(name) \
  XFERTRACE_DEFINE_HOOK(Row_##name, Api::NO_API, #name, #name, 0, decltype(&::name), claim)
CUPTI_HOOKS(DEFINE)

std::span<Hook* const> cupti_hooks() {
#define LIST(name) &Row_##name::hook,
  static constexpr std::initializer_list<Hook*> kHooks = {CUPTI_HOOKS(LIST)};
  return kHooks;
}

}  // namespace xfertrace
