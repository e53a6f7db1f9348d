#include "opencl/transfers.h"

#include "base/range_map.h"
#include "opencl/operands.h"

namespace xfertrace::opencl {
namespace {

void enqueue_copy(const Command& command, const event::Copy& copy, cl_bool blocking = CL_FALSE) {
  enqueue_copies(command, {&copy, 1}, blocking);
}

event::Copy between(Access access, const Operand& host, const Operand& device, const auto& size) {
  return access == Access::kWrite ? copy_of(host, device, size) : copy_of(device, host, size);
}

void enqueue_fill(const Command& command, const void* target, size_t bytes) {
  enqueue(command, {.kind = CallKind::FILL, .bytes = bytes, .address = address_of(target)});
}

}  // namespace

void transfer_buffer(Access access, const Command& command, cl_mem buffer, cl_bool blocking,
                     size_t offset, size_t bytes, const void* host) {
  enqueue_copy(command,
               between(access, pointer_operand(host), buffer_operand(buffer, offset), bytes),
               blocking);
}

void transfer_rectangle(Access access, const Command& command, cl_mem buffer, cl_bool blocking,
                        const size_t* buffer_origin, const size_t* host_origin,
                        const size_t* region, size_t buffer_pitch, size_t buffer_slice_pitch,
                        size_t host_pitch, size_t host_slice_pitch, const void* host) {
  const Triple shape = triple(region);
  const Operand on_host =
      pitched(pointer_operand(host), shape, triple(host_origin), host_pitch, host_slice_pitch);
  const Operand on_device = pitched(buffer_operand(buffer), shape, triple(buffer_origin),
                                    buffer_pitch, buffer_slice_pitch);
  enqueue_copy(command, between(access, on_host, on_device, shape), blocking);
}

void transfer_image(Access access, const Command& command, cl_mem image, cl_bool blocking,
                    const size_t* origin, const size_t* region, size_t pitch, size_t slice_pitch,
                    const void* host) {
  const Triple shape = image_shape(image, region);
  const Operand on_host =
      image_host_operand(host, object_of(image).type, shape, pitch, slice_pitch);
  enqueue_copy(command, between(access, on_host, image_operand(image, origin), shape), blocking);
}

void copy_buffer(const Command& command, cl_mem source, cl_mem target, size_t source_offset,
                 size_t target_offset, size_t bytes) {
  enqueue_copy(command, copy_of(buffer_operand(source, source_offset),
                                buffer_operand(target, target_offset), bytes));
}

void copy_rectangle(const Command& command, cl_mem source, cl_mem target,
                    const size_t* source_origin, const size_t* target_origin, const size_t* region,
                    size_t source_pitch, size_t source_slice_pitch, size_t target_pitch,
                    size_t target_slice_pitch) {
  const Triple shape = triple(region);
  const Operand from = pitched(buffer_operand(source), shape, triple(source_origin), source_pitch,
                               source_slice_pitch);
  const Operand to = pitched(buffer_operand(target), shape, triple(target_origin), target_pitch,
                             target_slice_pitch);
  enqueue_copy(command, copy_of(from, to, shape));
}

void copy_image(const Command& command, cl_mem source, cl_mem target, const size_t* source_origin,
                const size_t* target_origin, const size_t* region) {
  enqueue_copy(command, copy_of(image_operand(source, source_origin),
                                image_operand(target, target_origin), image_shape(source, region)));
}

void copy_image_to_buffer(const Command& command, cl_mem image, cl_mem buffer, const size_t* origin,
                          const size_t* region, size_t offset) {
  const Triple shape = image_shape(image, region);
  const Operand target = pitched(buffer_operand(buffer, offset), shape, {}, 0, 0);
  enqueue_copy(command, copy_of(image_operand(image, origin), target, shape));
}

void copy_buffer_to_image(const Command& command, cl_mem buffer, cl_mem image, size_t offset,
                          const size_t* origin, const size_t* region) {
  const Triple shape = image_shape(image, region);
  const Operand source = pitched(buffer_operand(buffer, offset), shape, {}, 0, 0);
  enqueue_copy(command, copy_of(source, image_operand(image, origin), shape));
}

void copy_shared(const Command& command, cl_bool blocking, void* target, const void* source,
                 size_t bytes) {
  enqueue_copy(command, copy_of(pointer_operand(source), pointer_operand(target), bytes), blocking);
}

void fill_buffer(const Command& command, cl_mem buffer, const void* /*pattern*/,
                 size_t /*pattern_size*/, size_t /*offset*/, size_t bytes) {
  enqueue_fill(command, buffer, bytes);
}

void fill_image(const Command& command, cl_mem image, const void* /*colour*/,
                const size_t* /*origin*/, const size_t* region) {
  const auto [width, height, depth] = image_shape(image, region);
  enqueue_fill(command, image, width * height * depth);
}

void fill_shared(const Command& command, void* target, const void* /*pattern*/,
                 size_t /*pattern_size*/, size_t bytes) {
  enqueue_fill(command, target, bytes);
}

void set_usm(const Command& command, void* target, cl_int /*value*/, size_t bytes) {
  enqueue_fill(command, target, bytes);
}

}  // namespace xfertrace::opencl
