#include "cuda/waits.h"

#include "base/range_map.h"
#include "cuda/devices.h"
#include "cuda/streams.h"
#include "record/window.h"
#include "record/writer.h"

namespace xfertrace::cuda {
namespace {

void record_awaiting(Invocation& invocation, event::Call call, CUevent event) {
  const uint64_t handle = address_of(event);
  call.awaits = {&handle, 1};
  record(invocation, call);
}

}  // namespace

void wait_for_context(Invocation& invocation, CUcontext context) {
  record(invocation, {.kind = CallKind::WAIT, .device = device_of(context)});
}

void wait_for_stream(Invocation& invocation, CUstream stream) {
  record(invocation, call_on(invocation, CallKind::WAIT, stream));
}

void wait_for_event(Invocation& invocation, CUevent event) {
  record_awaiting(invocation, call_of(CallKind::WAIT), event);
}

void create_event(Invocation& invocation, const CUevent* event, unsigned /*flags*/) {
  record(invocation, call_of(CallKind::EVENT), event);
}

// This is recorded before the call, because as soon as the driver has freed the event, it may give
// the handle to another thread.
void destroy_event(Invocation& /*invocation*/, CUevent event) {
  if (is_window_open()) emit(event::EventChange{address_of(event)});
}

void record_event(Invocation& invocation, CUevent event, CUstream stream, unsigned /*flags*/) {
  if (is_capturing(invocation, stream)) return;
  record(invocation, call_on(invocation, CallKind::ORDER, stream), &event);
}

void order_after_event(Invocation& invocation, CUstream stream, CUevent event, unsigned /*flags*/) {
  if (is_capturing(invocation, stream)) return;
  record_awaiting(invocation, call_on(invocation, CallKind::ORDER, stream), event);
}

}  // namespace xfertrace::cuda
