// Hooks the libomptarget functions that Clang calls for OpenMP's directives, because OMPT, the
// interface for tools, gives no variable names.
#include "directives/routing.h"
#include "record/guarded.h"

namespace xfertrace::directives {
namespace {

// Returns the list whose count is the argument at `first`. The count has only 32 bits.
LlvmList llvm_list_at(const ObservedCall& call, size_t first) {
  const auto at = [&](size_t offset) { return call.argument(first + offset); };
  return {call.argument(0),
          {static_cast<uint32_t>(at(0)), at(1), at(2), at(3), at(4), at(5), at(6)}};
}

}  // namespace

#define LLVM_DIRECTIVE(name, construct, list)                                       \
  XFERTRACE_OBSERVE(name, call.return_address, guarded([&] {                        \
                      begin_directive(Construct::construct, list, caller_of(call)); \
                    }))
#define DATA_DIRECTIVE(name, construct) LLVM_DIRECTIVE(name, construct, llvm_list_at(call, 2))
#define LAUNCH(name) LLVM_DIRECTIVE(name, COMPUTE, LlvmList(call.argument(0), call.argument(5)))
#define OLDER_LAUNCH(name) LLVM_DIRECTIVE(name, COMPUTE, llvm_list_at(call, 3))
#include "directives/llvm_hooks.def"
#undef LLVM_DIRECTIVE
#undef DATA_DIRECTIVE
#undef LAUNCH
#undef OLDER_LAUNCH

}  // namespace xfertrace::directives
