#pragma once

#include <CL/cl.h>

#include <cstdint>

namespace xfertrace::opencl {

// The string id of an error's name; 0 for success and for a vendor's own code.
uint32_t error_name(cl_int result);

}  // namespace xfertrace::opencl
