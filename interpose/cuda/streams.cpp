#include "cuda/streams.h"

#include "base/range_map.h"
#include "cuda/cuda_call.h"
#include "cuda/devices.h"
#include "cuda/driver.h"
#include "record/carried.h"
#include "record/writer.h"

namespace xfertrace::cuda {
namespace {

using Order = pb::Stream::Order;

struct KnownStream {
  uint32_t id;
  DeviceId device;
  uint32_t thread;
};

using Streams = RangeMap<KnownStream>;

// Default streams have no handle of their own, so these are keyed by device.
struct LegacyStreams : Streams {
  std::mutex defining;
};
struct PerThreadStreams : Streams {};

struct GreenContexts : RangeMap<DeviceId> {};

Streams& streams() { return ProcessLocal<Streams>::get(); }

KnownStream define(Streams& table, uintptr_t key, CUstream handle, DeviceId device, Order order,
                   uint32_t thread = 0) {
  const KnownStream stream{static_cast<uint32_t>(next_id<event::Stream>()), device, thread};
  if (const auto replaced = table.find(key)) forget_stream(replaced->id);
  record_stream(event::Stream{stream.id, address_of(handle), device.id, order, thread});
  table.insert(key, 1, stream);
  return stream;
}

void define_created(CUstream handle, DeviceId device, unsigned flags) {
  const Order order = (flags & CU_STREAM_NON_BLOCKING) != 0 ? Order::INDEPENDENT : Order::BLOCKING;
  define(streams(), address_of(handle), handle, device, order);
}

KnownStream legacy_stream() {
  const DeviceId device = current_device();
  LegacyStreams& table = ProcessLocal<LegacyStreams>::get();
  if (const auto known = table.find(device.id)) return *known;
  const std::lock_guard lock(table.defining);
  if (const auto known = table.find(device.id)) return *known;
  return define(table, device.id, CU_STREAM_LEGACY, device, Order::LEGACY);
}

KnownStream per_thread_stream() {
  const DeviceId device = current_device();
  PerThreadStreams& table = ThreadLocal<PerThreadStreams>::get();
  const auto known = table.find(device.id);
  if (known && known->thread == thread_id()) return *known;
  return define(table, device.id, CU_STREAM_PER_THREAD, device, Order::BLOCKING, thread_id());
}

CUstream explicit_handle(const Invocation& invocation, StreamArgument stream) {
  if (stream && *stream != nullptr) return *stream;
  return invocation.hook().per_thread() ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
}

KnownStream find_stream(CUstream handle) {
  if (handle == CU_STREAM_LEGACY) return legacy_stream();
  if (handle == CU_STREAM_PER_THREAD) return per_thread_stream();
  if (const auto known = streams().find(address_of(handle))) return *known;
  return define(streams(), address_of(handle), handle, current_device(), Order::INDEPENDENT);
}

}  // namespace

event::Call call_on(const Invocation& invocation, CallKind kind, StreamArgument stream) {
  const KnownStream known = find_stream(explicit_handle(invocation, stream));
  return {.kind = kind, .stream = known.id, .device = known.device};
}

bool is_capturing(const Invocation& invocation, StreamArgument stream) {
  CUstream handle = explicit_handle(invocation, stream);
  if (!stream || handle == CU_STREAM_LEGACY) return false;
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return driver::is_capturing(handle, &status) == CUDA_SUCCESS &&
         status != CU_STREAM_CAPTURE_STATUS_NONE;
}

void create_stream(Invocation& invocation, CUstream* stream, unsigned flags, int /*priority*/) {
  if (invocation.forward() == CUDA_SUCCESS) define_created(*stream, current_device(), flags);
}

void create_green_context(Invocation& invocation, CUgreenCtx* context,
                          CUdevResourceDesc /*resources*/, CUdevice device, unsigned /*flags*/) {
  const CudaCall made(invocation, {.kind = CallKind::STARTUP});
  if (!made.succeeded()) return;
  ProcessLocal<GreenContexts>::get().insert(address_of(*context), 1, device_id(device));
}

void create_green_stream(Invocation& invocation, CUstream* stream, CUgreenCtx context,
                         unsigned flags, int /*priority*/) {
  if (invocation.forward() != CUDA_SUCCESS) return;
  const auto device = ProcessLocal<GreenContexts>::get().find(address_of(context));
  define_created(*stream, device.value_or(DeviceId{}), flags);
}

void destroy_stream(Invocation& /*invocation*/, CUstream stream) {
  for (const auto& erased : streams().erase(address_of(stream))) forget_stream(erased.value.id);
}

// A call that fails can still end the capture.
void end_capture(Invocation& invocation, CUstream stream, CUgraph* /*graph*/) {
  if (!is_capturing(invocation, stream)) return;
  invocation.forward();
  if (!is_capturing(invocation, stream)) note_graph_capture(false);
}

}  // namespace xfertrace::cuda
