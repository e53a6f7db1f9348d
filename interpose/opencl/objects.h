// What is known of each buffer and image.
#pragma once

#include <CL/cl.h>

#include <cstdint>

#include "loader/invocation.h"
#include "record/events.h"

namespace xfertrace::opencl {

struct Object {
  uint64_t id = 0;
  uint64_t bytes = 0;
  cl_mem_flags flags = 0;
  cl_mem_object_type type = CL_MEM_OBJECT_BUFFER;
  uint64_t element_size = 0;  // of an image
};

// From the hooks alone; id 0 for any other handle.
Object known_object(cl_mem handle);

// From the driver alone, so with id 0.
Object describe_object(cl_mem handle);

// Also serves an object that no hook saw made, such as one shared with OpenGL.
Object object_of(cl_mem handle);

void add_object(cl_mem handle, const Object& object);

void retain_object(Invocation& invocation, cl_mem handle);
void release_object(Invocation& invocation, cl_mem handle);

}  // namespace xfertrace::opencl
