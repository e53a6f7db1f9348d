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

// Returns what the hooks saw when the object was created. The id is 0 if they did not see that.
Object known_object(cl_mem handle);

// Asks the driver about the object. The result's id is always 0.
Object describe_object(cl_mem handle);

// Like known_object(), but asks the driver about an object whose creation no hook saw, such as one
// shared with OpenGL.
Object object_of(cl_mem handle);

void add_object(cl_mem handle, const Object& object);

void retain_object(Invocation& invocation, cl_mem handle);
void release_object(Invocation& invocation, cl_mem handle);

}  // namespace xfertrace::opencl
