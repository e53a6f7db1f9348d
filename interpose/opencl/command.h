// Making and recording an OpenCL call.
#pragma once

#include <CL/cl.h>

#include <span>

#include "call/traced_call.h"
#include "opencl/queues.h"

namespace xfertrace::opencl {

// The arguments that every clEnqueue call has. The references are to the arguments themselves, so
// that the call can be given an event or a status that the program did not ask for.
struct Command {
  Invocation& invocation;
  cl_command_queue queue;
  cl_uint wait_count;
  const cl_event* waits;
  cl_event*& event;
  // The status argument of a map call, which returns a pointer. It is null for other calls.
  cl_int** status = nullptr;
};

// Returns whether the call succeeded.
bool enqueue(const Command& command, event::Call call);

bool enqueue_copies(const Command& command, std::span<const event::Copy> copies, cl_bool blocking,
                    uint64_t flags = 0);

// Constructing one of these makes and records an OpenCL call that has no event of its own to time.
class HostCall : public TracedCall {
 public:
  // For a function that returns its status.
  HostCall(Invocation& invocation, const event::Call& call, cl_event signals = nullptr);
  // For one that returns an object, and its status through an argument.
  HostCall(Invocation& invocation, const event::Call& call, cl_int*& status);

  [[nodiscard]] bool succeeded() const { return result_ == CL_SUCCESS; }

 private:
  cl_int result_;
};

std::vector<uint64_t> handles_of(cl_uint count, const cl_event* events);

}  // namespace xfertrace::opencl
