// The OpenCL functions that the recorder calls for itself.
#pragma once

#include <CL/cl.h>

#include <string>

#include "linker/real_symbols.h"

namespace xfertrace::opencl {
namespace driver {

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is being declared
#define XFERTRACE_OPENCL_FUNCTION(variable, symbol) \
  inline constinit DriverFunction<decltype(&(symbol))> variable { #symbol, CL_INVALID_OPERATION }
// NOLINTEND(bugprone-macro-parentheses)

XFERTRACE_OPENCL_FUNCTION(context_info, clGetContextInfo);
XFERTRACE_OPENCL_FUNCTION(device_info, clGetDeviceInfo);
XFERTRACE_OPENCL_FUNCTION(event_info, clGetEventInfo);
XFERTRACE_OPENCL_FUNCTION(image_info, clGetImageInfo);
XFERTRACE_OPENCL_FUNCTION(kernel_info, clGetKernelInfo);
XFERTRACE_OPENCL_FUNCTION(object_info, clGetMemObjectInfo);
XFERTRACE_OPENCL_FUNCTION(profiling_info, clGetEventProfilingInfo);
XFERTRACE_OPENCL_FUNCTION(queue_info, clGetCommandQueueInfo);
XFERTRACE_OPENCL_FUNCTION(release_event, clReleaseEvent);
XFERTRACE_OPENCL_FUNCTION(retain_event, clRetainEvent);

#undef XFERTRACE_OPENCL_FUNCTION

}  // namespace driver

// One value from a clGet...Info function, or `otherwise`.
template <class Value>
Value query(auto& function, auto object, cl_uint name, Value otherwise = {}) {
  Value value{};
  constexpr size_t kSize = sizeof value;  // NOLINT(bugprone-sizeof-expression): may be a handle
  const bool ok = object != nullptr && function(object, name, kSize, &value, nullptr) == CL_SUCCESS;
  return ok ? value : otherwise;
}

std::string query_text(auto& function, auto object, cl_uint name) {
  size_t size = 0;
  if (object == nullptr || function(object, name, 0, nullptr, &size) != CL_SUCCESS) return {};
  std::string text(size, '\0');
  function(object, name, size, text.data(), nullptr);
  return text.substr(0, text.find('\0'));
}

}  // namespace xfertrace::opencl
