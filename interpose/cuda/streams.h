#pragma once

#include <cuda.h>

#include <optional>

#include "loader/invocation.h"
#include "record/events.h"

namespace xfertrace::cuda {

// Absent in the synchronous form of a call, which works on the default stream.
using StreamArgument = std::optional<CUstream>;

// A call of the given kind, with its stream and device filled in.
event::Call call_on(const Invocation& invocation, CallKind kind, StreamArgument stream);

// Whether work on this stream goes into a graph, and so does not happen now.
bool is_capturing(const Invocation& invocation, StreamArgument stream);

// Streams are described as they are made, since asking about one can invalidate its capture.
void create_stream(Invocation& invocation, CUstream* stream, unsigned flags, int priority = 0);
// A green context is a share of one device, which need not be the current one.
void create_green_context(Invocation& invocation, CUgreenCtx* context, CUdevResourceDesc resources,
                          CUdevice device, unsigned flags);
void create_green_stream(Invocation& invocation, CUstream* stream, CUgreenCtx context,
                         unsigned flags, int priority);
void destroy_stream(Invocation& invocation, CUstream stream);

}  // namespace xfertrace::cuda
