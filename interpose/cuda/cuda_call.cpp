#include "cuda/cuda_call.h"

#include "base/range_map.h"
#include "cuda/devices.h"
#include "cuda/driver.h"
#include "cuda/exit_race.h"
#include "device_times.h"
#include "record/names.h"
#include "record/settings.h"

namespace xfertrace::cuda {
namespace {

uint32_t error_name(CUresult result) {
  const char* name = nullptr;
  if (result == CUDA_SUCCESS || driver::error_name(result, &name) != CUDA_SUCCESS) return 0;
  return name != nullptr ? intern(name).id : 0;
}

bool queues_work(CallKind kind) {
  using enum pb::Call::Kind;
  return kind == COPY || kind == KERNEL || kind == FILL || kind == GRAPH;
}

}  // namespace

CudaCall::CudaCall(Invocation& invocation, const event::Call& call, const CUevent* signals)
    : TracedCall(invocation, call) {
  cupti::prepare_call();
  if (settings().timing == Timing::SAMPLED && is_recorded()) note_for_sampling(call);
  if (queues_work(call.kind) && cupti::is_timing()) {
    timing_ = choose_timing();
    const cupti::Timer timer(call.kind, timing_);
    result_ = static_cast<CUresult>(run());
  } else {
    result_ = static_cast<CUresult>(run());
  }
  const uint64_t correlation = cupti::correlation();
  finish({.result = result_,
          .error = error_name(result_),
          .correlation = correlation,
          .event = succeeded() && signals != nullptr ? address_of(*signals) : 0});
  if (correlation == 0 && is_recorded() && !call.copies.empty())
    cupti::explain_lack_of_id(invocation.hook());
  // Any call that succeeds shows that the driver is up, however it was initialised.
  if (succeeded()) cupti::start();
  if (call.kind == CallKind::WAIT || call.blocking) cupti::flush_if_exiting();
  delay_if_exiting(succeeded() && call.kind != CallKind::STARTUP);
}

event::Call call_of(CallKind kind) { return {.kind = kind, .device = current_device()}; }

}  // namespace xfertrace::cuda
