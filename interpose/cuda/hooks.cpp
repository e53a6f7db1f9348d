// Unlocks the typedefs of the variants that newer ones have replaced.
#define __CUDA_API_VERSION_INTERNAL  // NOLINT(bugprone-reserved-identifier)
#include <cudaTypedefs.h>

#include "cuda/arrays.h"
#include "cuda/copies.h"
#include "cuda/graphs.h"
#include "cuda/kernels.h"
#include "cuda/memory.h"
#include "cuda/newer_calls.h"
#include "cuda/node_origins.h"
#include "cuda/streams.h"
#include "cuda/waits.h"
#include "loader/proc_address.h"
#include "loader/thunk.h"
#include "record/window_control.h"

// cudaProfilerTypedefs.h has these, but it needs a header that not every installation has.
using PFN_cuProfilerStart_v4000 = CUresult (*)();
using PFN_cuProfilerStop_v4000 = CUresult (*)();

// cuda.h defines many function names as macros. `name` is only ever pasted or quoted here, which
// keeps those macros from expanding.
#define HOOK(name, suffix, since, level, handler) \
  ROW(Row_##name##suffix, #name #suffix, #name, since, PFN_##name##_v##since, level, handler)
#define STREAM_HOOK(name, suffix, since, twin, twin_since, level, handler)                    \
  ROW(Row_##name##suffix, #name #suffix, #name, since, PFN_##name##_v##since, level, handler) \
  ROW(Row_##name##suffix##twin, #name #suffix #twin, #name, twin_since,                       \
      PFN_##name##_v##twin_since##twin, level, handler)

namespace xfertrace {
namespace cuda {
namespace {

template <bool kIsStart>
void switch_profiler(Invocation& /*invocation*/) {
  note_profiler_call(kIsStart);
}

}  // namespace

#define ROW(row, ...) XFERTRACE_DEFINE_HOOK(row, Api::CUDA, __VA_ARGS__)
#include "cuda/hooks.def"
#undef ROW

}  // namespace cuda

std::span<Hook* const> cuda_hooks() {
#define ROW(row, ...) &cuda::row::hook,
  static constexpr std::initializer_list<Hook*> kHooks = {
#include "cuda/hooks.def"
  };
  return kHooks;
}

}  // namespace xfertrace
