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

// cuda.h defines many function names as macros. `name` is only ever pasted or quoted here, which
// keeps those macros from expanding.
#define HOOK(name, suffix, since, handler) \
  ROW(Row_##name##suffix, #name #suffix, #name, since, PFN_##name##_v##since, handler)
#define STREAM_HOOK(name, suffix, since, twin, twin_since, handler)                    \
  ROW(Row_##name##suffix, #name #suffix, #name, since, PFN_##name##_v##since, handler) \
  ROW(Row_##name##suffix##twin, #name #suffix #twin, #name, twin_since,                \
      PFN_##name##_v##twin_since##twin, handler)

namespace xfertrace {
namespace cuda {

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
