#include "opencl/command.h"

#include "base/range_map.h"
#include "opencl/driver.h"
#include "opencl/errors.h"

namespace xfertrace::opencl {
namespace {

cl_int run_for_status(TracedCall& call, cl_int** status) {
  if (status == nullptr) return static_cast<cl_int>(call.run());
  cl_int own = CL_SUCCESS;
  cl_int* const given = *status;
  if (given == nullptr) *status = &own;
  const bool gave_object = call.run() != 0;
  *status = given;
  if (gave_object) return CL_SUCCESS;
  return given != nullptr ? *given : own;
}

pb::DeviceWork::Kind work_kind(CallKind kind) {
  using Kind = pb::DeviceWork::Kind;
  switch (kind) {
    case CallKind::COPY: return Kind::COPY;
    case CallKind::KERNEL: return Kind::KERNEL;
    case CallKind::FILL: return Kind::FILL;
    default: return Kind::MARKER;
  }
}

}  // namespace

std::vector<uint64_t> handles_of(cl_uint count, const cl_event* events) {
  std::vector<uint64_t> handles;
  for (cl_uint i = 0; events != nullptr && i < count; ++i) handles.push_back(address_of(events[i]));
  return handles;
}

bool enqueue(const Command& command, event::Call call) {
  Queue& queue = queue_of(command.queue);
  const std::vector<uint64_t> awaits = handles_of(command.wait_count, command.waits);
  call.stream = queue.id;
  call.device = queue.device->id;
  call.awaits = awaits;
  TracedCall traced(command.invocation, call);

  const bool is_timed = queue.is_timed && traced.choose_timing() != DeviceTiming::kNone;
  cl_event own = nullptr;
  cl_event* const given = command.event;
  if (is_timed && given == nullptr) command.event = &own;
  const cl_int result = run_for_status(traced, command.status);
  command.event = given;

  const bool succeeded = result == CL_SUCCESS;
  cl_event programs = succeeded && given != nullptr ? *given : nullptr;
  cl_event timed = succeeded ? own : nullptr;
  if (is_timed && programs != nullptr && driver::retain_event(programs) == CL_SUCCESS) {
    timed = programs;
  }
  const bool is_map = command.status != nullptr;
  traced.finish({.result = result,
                 .error = error_name(result),
                 .correlation = timed != nullptr ? traced.id() : 0,
                 .event = address_of(programs),
                 .address = is_map ? static_cast<uint64_t>(command.invocation.result()) : 0});
  if (timed != nullptr) {
    const Direction direction = call.copies.size() > 1 ? call.copies[0].direction : Direction{};
    queue.pending.add({timed, traced.id(), traced.start(), traced.end(), &queue.device->clock,
                       work_kind(call.kind), direction, queue.is_in_order});
  }
  if (call.blocking) queue.pending.collect();
  return succeeded;
}

bool enqueue_copies(const Command& command, std::span<const event::Copy> copies, cl_bool blocking,
                    uint64_t flags) {
  return enqueue(
      command,
      {.kind = CallKind::COPY, .blocking = blocking != CL_FALSE, .copies = copies, .flags = flags});
}

HostCall::HostCall(Invocation& invocation, const event::Call& call, cl_event signals)
    : TracedCall(invocation, call), result_(run_for_status(*this, nullptr)) {
  finish({.result = result_, .error = error_name(result_), .event = address_of(signals)});
}

HostCall::HostCall(Invocation& invocation, const event::Call& call, cl_int*& status)
    : TracedCall(invocation, call), result_(run_for_status(*this, &status)) {
  const auto made = static_cast<uint64_t>(call.kind == CallKind::EVENT ? invocation.result() : 0);
  finish({.result = result_, .error = error_name(result_), .event = made});
}

}  // namespace xfertrace::opencl
