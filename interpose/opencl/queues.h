// The recorder switches profiling on in each queue, to get device times. The hooks on the queries
// hide that, so that the program sees the queue that it asked for.
#pragma once

#include <CL/cl.h>

#include <vector>

#include "loader/invocation.h"
#include "opencl/devices.h"
#include "opencl/pending.h"

namespace xfertrace::opencl {

struct Queue {
  uint32_t id = 0;
  Device* device = nullptr;
  bool is_in_order = true;
  bool is_timed = false;
  bool hides_profiling = false;
  // The list as the program gave it, with its final zero; empty if it gave none.
  std::vector<cl_queue_properties> given_properties;
  PendingCommands pending;
};

// If no hook saw the queue's creation, this returns a placeholder with id 0 and no device times.
Queue& queue_of(cl_command_queue handle);

void create_queue(Invocation& invocation, cl_context context, cl_device_id device,
                  cl_command_queue_properties& properties, cl_int* error);
void create_queue_with_list(Invocation& invocation, cl_context context, cl_device_id device,
                            const cl_queue_properties*& properties, cl_int* error);
void get_queue_info(Invocation& invocation, cl_command_queue handle, cl_uint name, size_t& size,
                    void*& value, size_t*& size_needed);
void get_event_info(Invocation& invocation, cl_event event, cl_uint name, size_t size, void* value,
                    size_t* size_needed);
void get_profiling_info(Invocation& invocation, cl_event event, cl_uint name, size_t size,
                        void* value, size_t* size_needed);

// Releases the recorder's finished events before the program releases a queue or a context, so that
// our references do not keep that object alive.
void collect_before(Invocation& /*invocation*/, const auto&... /*arguments*/) {
  PendingCommands::collect_all();
}

}  // namespace xfertrace::opencl
