#include <CL/cl_ext.h>
#include <CL/cl_icd.h>

#include <algorithm>

#include "loader/opencl_layer.h"
#include "loader/thunk.h"
#include "opencl/creation.h"
#include "opencl/execution.h"
#include "opencl/mappings.h"
#include "opencl/objects.h"
#include "opencl/pointer_memory.h"
#include "opencl/queues.h"
#include "opencl/transfers.h"

namespace xfertrace {
namespace opencl {
namespace {

void get_extension(Invocation& invocation, const char* name) {
  void* function = reinterpret_cast<void*>(invocation.forward());
  if (function == nullptr || name == nullptr) return;
  constexpr std::array<std::string_view, 5> kUnhookedCopies = {
      "clEnqueueSVMMemcpyARM", "clEnqueueCommandBufferKHR", "clCreateBufferNV",
      "clEnqueueReadGlobalVariableINTEL", "clEnqueueWriteGlobalVariableINTEL"};
  if (Hook* hook = find_hook(name)) {
    invocation.set_result(reinterpret_cast<intptr_t>(hook->wrap(function)));
  } else if (std::count(kUnhookedCopies.begin(), kUnhookedCopies.end(), name) > 0) {
    report_unhooked(name);
  }
}

void get_platform_extension(Invocation& invocation, cl_platform_id /*platform*/, const char* name) {
  get_extension(invocation, name);
}

// Splits the arguments of a clEnqueue call, and calls the handler with a Command and the rest. They
// always come in this order: the queue, those specific to the call, the wait list's length and
// address, the event and, for a map, the status.
void as_command(const auto& handler, Invocation& invocation, cl_command_queue queue,
                auto&... rest) {
  const auto arguments = std::tie(rest...);
  auto& last = std::get<sizeof...(rest) - 1>(arguments);
  constexpr bool kHasStatus = std::is_same_v<decltype(last), cl_int*&>;
  constexpr size_t kOwn = sizeof...(rest) - (kHasStatus ? 4 : 3);
  Command command{invocation, queue, std::get<kOwn>(arguments), std::get<kOwn + 1>(arguments),
                  std::get<kOwn + 2>(arguments)};
  if constexpr (kHasStatus) command.status = &last;
  [&]<size_t... kIndex>(std::index_sequence<kIndex...>) {
    handler(command, std::get<kIndex>(arguments)...);
  }(std::make_index_sequence<kOwn>());
}

}  // namespace

#define HOOK(name, level, handler) \
  XFERTRACE_DEFINE_HOOK(Row_##name, Api::OpenCL, #name, #name, 0, decltype(&::name), level, handler)
#define EXTENSION HOOK
#define UNEXPORTED(name, level, handler)                                                        \
  XFERTRACE_DEFINE_UNEXPORTED_HOOK(Row_##name, Api::OpenCL, #name, #name, 0, decltype(&::name), \
                                   level, handler)
#define AS_COMMAND(handler) \
  [](auto&... all) { as_command([](const auto&... own) { handler(own...); }, all...); }
#define COMMAND(name, level, handler) HOOK(name, level, AS_COMMAND(handler))
#include "opencl/hooks.def"
#undef HOOK
#undef COMMAND
#undef UNEXPORTED

}  // namespace opencl

#define COMMAND HOOK
#define UNEXPORTED EXTENSION

std::span<Hook* const> opencl_hooks() {
#define HOOK(name, level, handler) &opencl::Row_##name::hook,
  static constexpr std::initializer_list<Hook*> kHooks = {
#include "opencl/hooks.def"
  };
#undef HOOK
  return kHooks;
}

void wrap_dispatch_table(cl_icd_dispatch& table) {
#undef EXTENSION
#define EXTENSION(name, level, handler)
#define HOOK(name, level, handler)                     \
  table.name = reinterpret_cast<decltype(table.name)>( \
      opencl::Row_##name::hook.wrap(reinterpret_cast<void*>(table.name)));
#include "opencl/hooks.def"
}

}  // namespace xfertrace
