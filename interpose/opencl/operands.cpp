#include "opencl/operands.h"

#include "record/known_memory.h"

namespace xfertrace::opencl {

Operand pointer_operand(const void* pointer) {
  Operand operand{{.address = address_of(pointer), .argument = address_of(pointer)},
                  HostMemory::PAGEABLE};
  if (const auto known = known_memory().find(address_of(pointer))) {
    operand.side.memory = known->id;
    operand.kind = host_memory_of(known->kind);
  }
  return operand;
}

Operand buffer_operand(cl_mem buffer, size_t offset) {
  return {{.address = offset, .memory = known_object(buffer).id, .argument = address_of(buffer)}};
}

Operand image_operand(cl_mem image, const size_t* origin) {
  Operand operand = buffer_operand(image);
  operand.side.origin = image_shape(image, origin);
  return operand;
}

Triple triple(const size_t* values) {
  return values != nullptr ? Triple{values[0], values[1], values[2]} : Triple{};
}

Triple image_shape(cl_mem image, const size_t* region) {
  Triple shape = triple(region);
  shape[0] *= object_of(image).element_size;
  return shape;
}

Operand pitched(Operand operand, const Triple& shape, const Triple& origin, size_t pitch,
                size_t slice_pitch) {
  if (pitch == 0) pitch = shape[0];
  if (slice_pitch == 0) slice_pitch = pitch * shape[1];
  operand.side = with_layout(operand.side, origin, pitch, slice_pitch);
  return operand;
}

Operand image_host_operand(const void* pointer, cl_mem_object_type type, const Triple& shape,
                           size_t pitch, size_t slice_pitch) {
  // The rows of a 1D array are its images, and lie a slice apart.
  if (type == CL_MEM_OBJECT_IMAGE1D_ARRAY && slice_pitch != 0)
    pitch = std::exchange(slice_pitch, 0);
  return pitched(pointer_operand(pointer), shape, {}, pitch, slice_pitch);
}

}  // namespace xfertrace::opencl
