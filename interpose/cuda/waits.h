// Calls that wait for the device, order its work, or start it up.
#pragma once

#include <cuda.h>

#include "cuda/cuda_call.h"
#include "cuda/streams.h"

namespace xfertrace::cuda {

void wait_for_context(Invocation& invocation, CUcontext context = nullptr);
void wait_for_stream(Invocation& invocation, CUstream stream);
void wait_for_event(Invocation& invocation, CUevent event);
void create_event(Invocation& invocation, const CUevent* event, unsigned flags);
void destroy_event(Invocation& invocation, CUevent event);
void record_event(Invocation& invocation, CUevent event, CUstream stream, unsigned flags = 0);
void order_after_event(Invocation& invocation, CUstream stream, CUevent event, unsigned flags);

// The stream will run a function of the program's, which may write what a later copy sends.
void order_after_host(Invocation& invocation, CUstream stream, const auto&... /*arguments*/) {
  if (is_capturing(invocation, stream)) return;
  record(invocation, call_on(invocation, CallKind::ORDER, stream));
}

void start_up(Invocation& invocation, const auto&... /*arguments*/) {
  record(invocation, {.kind = CallKind::STARTUP});
}

}  // namespace xfertrace::cuda
