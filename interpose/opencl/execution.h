// Kernels, waits, markers and start-up.
#pragma once

#include <CL/cl.h>

#include <tuple>

#include "base/range_map.h"
#include "opencl/command.h"
#include "record/window.h"
#include "record/writer.h"

namespace xfertrace::opencl {

void run_kernel(const Command& command, cl_kernel kernel, cl_uint dimensions = 0,
                const size_t* offset = nullptr, const size_t* global = nullptr,
                const size_t* local = nullptr);

void run_native_kernel(const Command& command, const auto&... /*arguments*/) {
  enqueue(command, {.kind = CallKind::KERNEL});
}

void marker(const Command& command);
// Advice asks for no transfer, but later commands can wait for its event.
void advise_usm(const Command& command, const auto&... /*arguments*/) { marker(command); }
// The marker and barriers of OpenCL 1.0. The recorder cannot add an event of its own to these
// calls.
void marker_1_0(Invocation& invocation, cl_command_queue queue, cl_event*& event);
void barrier_1_0(Invocation& invocation, cl_command_queue handle, cl_uint count = 0,
                 const cl_event* events = nullptr);

// This is recorded before the call, because as soon as the driver has freed the event, it may give
// the handle to another thread.
template <bool kIsRetained>
void count_event(Invocation& /*invocation*/, cl_event event) {
  if (is_window_open()) emit(event::EventChange{address_of(event), kIsRetained});
}

void create_user_event(Invocation& invocation, cl_context context, cl_int*& status);
void set_user_event(Invocation& invocation, cl_event event, cl_int status);
void finish(Invocation& invocation, cl_command_queue handle);
void wait_for_events(Invocation& invocation, cl_uint count, const cl_event* events);

void start_up(Invocation& invocation, const auto&... /*arguments*/) {
  const HostCall made(invocation, {.kind = CallKind::STARTUP});
}

// Serves the start-up calls that return an object, and give their status through the last argument.
void start_up_object(Invocation& invocation, auto&... arguments) {
  const HostCall made(invocation, {.kind = CallKind::STARTUP},
                      std::get<sizeof...(arguments) - 1>(std::tie(arguments...)));
}

}  // namespace xfertrace::opencl
