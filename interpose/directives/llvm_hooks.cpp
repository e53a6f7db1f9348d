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

#define LLVM_DIRECTIVE(name, construct, list)  \
  XFERTRACE_OBSERVE(name, call.return_address, \
                    guarded([&] { begin_directive(Construct::construct, list, caller_of(call)); }))

// The start and the end of a data region call the same functions as `enter data` and `exit data`.
LLVM_DIRECTIVE(__tgt_target_data_begin_mapper, ENTER_OR_EXIT, llvm_list_at(call, 2))
LLVM_DIRECTIVE(__tgt_target_data_begin_nowait_mapper, ENTER_OR_EXIT, llvm_list_at(call, 2))
LLVM_DIRECTIVE(__tgt_target_data_end_mapper, ENTER_OR_EXIT, llvm_list_at(call, 2))
LLVM_DIRECTIVE(__tgt_target_data_end_nowait_mapper, ENTER_OR_EXIT, llvm_list_at(call, 2))
LLVM_DIRECTIVE(__tgt_target_data_update_mapper, UPDATE, llvm_list_at(call, 2))
LLVM_DIRECTIVE(__tgt_target_data_update_nowait_mapper, UPDATE, llvm_list_at(call, 2))
LLVM_DIRECTIVE(__tgt_target_kernel, COMPUTE, LlvmList(call.argument(0), call.argument(5)))
LLVM_DIRECTIVE(__tgt_target_kernel_nowait, COMPUTE, LlvmList(call.argument(0), call.argument(5)))
// Clang 14 and earlier launch with these.
LLVM_DIRECTIVE(__tgt_target_mapper, COMPUTE, llvm_list_at(call, 3))
LLVM_DIRECTIVE(__tgt_target_nowait_mapper, COMPUTE, llvm_list_at(call, 3))
LLVM_DIRECTIVE(__tgt_target_teams_mapper, COMPUTE, llvm_list_at(call, 3))
LLVM_DIRECTIVE(__tgt_target_teams_nowait_mapper, COMPUTE, llvm_list_at(call, 3))

#undef LLVM_DIRECTIVE

}  // namespace xfertrace::directives
