// The sides of an OpenCL copy.
#pragma once

#include <CL/cl.h>

#include "opencl/objects.h"
#include "record/shape.h"

namespace xfertrace::opencl {

// Describes a pointer to host memory, to SVM or to USM.
Operand pointer_operand(const void* pointer);
Operand buffer_operand(cl_mem buffer, size_t offset = 0);
Operand image_operand(cl_mem image, const size_t* origin);

// Reads an origin or a region. A null pointer, which the driver will refuse, gives zeros.
Triple triple(const size_t* values);

// A region of an image, with its width in bytes.
Triple image_shape(cl_mem image, const size_t* region);

// Places a rectangle in linear memory. A pitch of 0 means "no gaps".
Operand pitched(Operand operand, const Triple& shape, const Triple& origin, size_t pitch,
                size_t slice_pitch);

// Like pitched(), for the host side of an image transfer.
Operand image_host_operand(const void* pointer, cl_mem_object_type type, const Triple& shape,
                           size_t pitch, size_t slice_pitch);

}  // namespace xfertrace::opencl
