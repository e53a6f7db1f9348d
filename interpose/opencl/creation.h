// Making buffers and images. CL_MEM_COPY_HOST_PTR makes a creation a copy.
#pragma once

#include <CL/cl.h>

#include "opencl/command.h"

namespace xfertrace::opencl {

void create_buffer(Invocation& invocation, cl_context context, cl_mem_flags flags, size_t bytes,
                   void* host, cl_int*& status);
void create_sub_buffer(Invocation& invocation, cl_mem parent, cl_mem_flags flags,
                       cl_buffer_create_type type, const void* region, cl_int*& status);
void create_image(Invocation& invocation, cl_context context, cl_mem_flags flags,
                  const cl_image_format* format, const cl_image_desc* description, void* host,
                  cl_int*& status);
void create_image_2d(Invocation& invocation, cl_context context, cl_mem_flags flags,
                     const cl_image_format* format, size_t width, size_t height, size_t pitch,
                     void* host, cl_int*& status);
void create_image_3d(Invocation& invocation, cl_context context, cl_mem_flags flags,
                     const cl_image_format* format, size_t width, size_t height, size_t depth,
                     size_t pitch, size_t slice_pitch, void* host, cl_int*& status);

// OpenCL 3.0 adds a list of properties, which says nothing about transfers.
void create_buffer_with_list(Invocation& invocation, cl_context context,
                             const cl_mem_properties* /*properties*/, auto&... rest) {
  create_buffer(invocation, context, rest...);
}
void create_image_with_list(Invocation& invocation, cl_context context,
                            const cl_mem_properties* /*properties*/, auto&... rest) {
  create_image(invocation, context, rest...);
}

}  // namespace xfertrace::opencl
