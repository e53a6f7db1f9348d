#pragma once

#include <cuda.h>

#include <optional>

#include "loader/invocation.h"
#include "record/events.h"
#include "record/window_control.h"

namespace xfertrace::cuda {

// The stream of a call. It is empty for the synchronous form, which uses the default stream.
using StreamArgument = std::optional<CUstream>;

// A call of the given kind, with its stream and device filled in.
event::Call call_on(const Invocation& invocation, CallKind kind, StreamArgument stream);

// Whether the stream is being captured into a graph, in which case its work does not run now.
bool is_capturing(const Invocation& invocation, StreamArgument stream);

// A stream's properties are noted when it is created, since querying them later can invalidate a
// capture that is in progress.
void create_stream(Invocation& invocation, CUstream* stream, unsigned flags, int priority = 0);
// A green context is a share of one device, which need not be the current one.
void create_green_context(Invocation& invocation, CUgreenCtx* context, CUdevResourceDesc resources,
                          CUdevice device, unsigned flags);
void create_green_stream(Invocation& invocation, CUstream* stream, CUgreenCtx context,
                         unsigned flags, int priority);
void destroy_stream(Invocation& invocation, CUstream stream);

// A copy that is captured outside a window may be launched in one, and is named by its stack.
void begin_capture(Invocation& invocation, const auto&... /*arguments*/) {
  if (invocation.forward() == CUDA_SUCCESS) note_graph_capture(true);
}
void end_capture(Invocation& invocation, CUstream stream, CUgraph* graph);

}  // namespace xfertrace::cuda
