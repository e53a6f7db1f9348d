#include "opencl/execution.h"

#include "opencl/driver.h"
#include "record/names.h"

namespace xfertrace::opencl {

void run_kernel(const Command& command, cl_kernel kernel, cl_uint dimensions,
                const size_t* /*offset*/, const size_t* global, const size_t* local) {
  event::Call call{.kind = CallKind::KERNEL};
  const std::string name = query_text(driver::kernel_info, kernel, CL_KERNEL_FUNCTION_NAME);
  if (!name.empty()) call.kernel = intern(name);
  // Without a local size the driver chooses one, and the grid is unknown too.
  const bool is_known = global != nullptr && local != nullptr && dimensions <= call.grid.size();
  for (cl_uint i = 0; is_known && i < dimensions && local[i] != 0; ++i) {
    call.block[i] = local[i];
    call.grid[i] = (global[i] + local[i] - 1) / local[i];
  }
  enqueue(command, call);
}

void marker(const Command& command) { enqueue(command, {.kind = CallKind::ORDER}); }

void marker_1_0(Invocation& invocation, cl_command_queue queue, cl_event*& event) {
  if (event != nullptr) marker({invocation, queue, 0, nullptr, event});
}

void barrier_1_0(Invocation& invocation, cl_command_queue handle, cl_uint count,
                 const cl_event* events) {
  const Queue& queue = queue_of(handle);
  const std::vector<uint64_t> awaits = handles_of(count, events);
  const HostCall made(
      invocation,
      {.kind = CallKind::ORDER, .stream = queue.id, .device = queue.device->id, .awaits = awaits});
}

void create_user_event(Invocation& invocation, cl_context /*context*/, cl_int*& status) {
  const HostCall made(invocation, {.kind = CallKind::EVENT}, status);
}

void set_user_event(Invocation& invocation, cl_event event, cl_int /*status*/) {
  const HostCall made(invocation, {.kind = CallKind::SIGNAL}, event);
}

void finish(Invocation& invocation, cl_command_queue handle) {
  Queue& queue = queue_of(handle);
  const HostCall made(invocation,
                      {.kind = CallKind::WAIT, .stream = queue.id, .device = queue.device->id});
  queue.pending.collect();
}

void wait_for_events(Invocation& invocation, cl_uint count, const cl_event* events) {
  const std::vector<uint64_t> awaits = handles_of(count, events);
  const HostCall made(invocation, {.kind = CallKind::WAIT, .awaits = awaits});
  PendingCommands::collect_all();
}

}  // namespace xfertrace::opencl
