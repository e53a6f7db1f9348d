#include "opencl/creation.h"

#include "base/range_map.h"
#include "opencl/operands.h"
#include "record/writer.h"

namespace xfertrace::opencl {
namespace {

uint64_t channel_count(cl_channel_order order) {
  switch (order) {
    case CL_R:
    case CL_A:
    case CL_INTENSITY:
    case CL_LUMINANCE:
    case CL_DEPTH: return 1;
    case CL_RG:
    case CL_RA: return 2;
    case CL_RGB:
    case CL_sRGB: return 3;
    case CL_RGBA:
    case CL_BGRA:
    case CL_ARGB:
    case CL_ABGR:
    case CL_sRGBA:
    case CL_sBGRA:
    case CL_sRGBx: return 4;
    default: return 0;
  }
}

// Returns the bytes in one pixel, or 0 for an unknown format. The driver cannot be asked, because
// the call is recorded before the image exists.
uint64_t element_size(const cl_image_format& format) {
  const uint64_t channels = channel_count(format.image_channel_order);
  switch (format.image_channel_data_type) {
    case CL_SNORM_INT8:
    case CL_UNORM_INT8:
    case CL_SIGNED_INT8:
    case CL_UNSIGNED_INT8: return channels;
    case CL_SNORM_INT16:
    case CL_UNORM_INT16:
    case CL_SIGNED_INT16:
    case CL_UNSIGNED_INT16:
    case CL_HALF_FLOAT: return 2 * channels;
    case CL_SIGNED_INT32:
    case CL_UNSIGNED_INT32:
    case CL_FLOAT: return 4 * channels;
    case CL_UNORM_SHORT_565:
    case CL_UNORM_SHORT_555: return 2;
    case CL_UNORM_INT_101010:
    case CL_UNORM_INT_101010_2: return 4;
    default: return 0;
  }
}

Triple extent_of(const cl_image_desc& image) {
  switch (image.image_type) {
    case CL_MEM_OBJECT_IMAGE1D_ARRAY: return {image.image_width, image.image_array_size, 1};
    case CL_MEM_OBJECT_IMAGE2D: return {image.image_width, image.image_height, 1};
    case CL_MEM_OBJECT_IMAGE2D_ARRAY:
      return {image.image_width, image.image_height, image.image_array_size};
    case CL_MEM_OBJECT_IMAGE3D: return {image.image_width, image.image_height, image.image_depth};
    default: return {image.image_width, 1, 1};
  }
}

// `upload` is the copy that CL_MEM_COPY_HOST_PTR would make, and gives the object's size.
void create(Invocation& invocation, cl_context context, cl_mem_flags flags, event::Copy upload,
            uint64_t parent, cl_int*& status) {
  const bool copies = (flags & CL_MEM_COPY_HOST_PTR) != 0;
  upload.cause = pb::Copy::Cause::CREATE;
  upload.target.memory = next_id<event::Memory>();
  const CallKind uncopied =
      (flags & CL_MEM_ALLOC_HOST_PTR) != 0 ? CallKind::PIN : CallKind::ALLOCATE;
  const event::Call call{.kind = copies ? CallKind::COPY : uncopied,
                         .device = only_device_of(context),
                         .blocking = copies,
                         .copies = {&upload, copies ? 1U : 0U},
                         .bytes = upload.bytes,
                         .flags = flags};
  HostCall made(invocation, call, status);
  if (!made.succeeded()) return;
  if (copies && upload.bytes == 0 && made.is_recorded())
    emit(event::Loss{pb::Loss::Kind::UNKNOWN_SIZE});

  auto* handle = reinterpret_cast<cl_mem>(invocation.result());
  Object object = describe_object(handle);
  object.id =
      made.define({.kind = MemoryKind::OBJECT,
                   .address = address_of(handle),
                   .bytes = upload.bytes,
                   .device = call.device.id,
                   .parent = parent,
                   .host_address = (flags & CL_MEM_USE_HOST_PTR) != 0 ? upload.source.address : 0,
                   .id = upload.target.memory});
  add_object(handle, object);
}

}  // namespace

void create_buffer(Invocation& invocation, cl_context context, cl_mem_flags flags, size_t bytes,
                   void* host, cl_int*& status) {
  create(invocation, context, flags, copy_of(pointer_operand(host), {}, bytes), 0, status);
}

void create_sub_buffer(Invocation& invocation, cl_mem parent, cl_mem_flags flags,
                       cl_buffer_create_type /*type*/, const void* region, cl_int*& status) {
  HostCall made(invocation, {.kind = CallKind::ALLOCATE, .flags = flags}, status);
  if (!made.succeeded()) return;
  auto* handle = reinterpret_cast<cl_mem>(invocation.result());
  const Object whole = object_of(parent);
  Object object = describe_object(handle);
  object.flags |= whole.flags & (CL_MEM_ALLOC_HOST_PTR | CL_MEM_USE_HOST_PTR);
  object.id = made.define({.kind = MemoryKind::OBJECT,
                           .address = address_of(handle),
                           .bytes = object.bytes,
                           .parent = whole.id,
                           .offset = static_cast<const cl_buffer_region*>(region)->origin});
  add_object(handle, object);
}

void create_image(Invocation& invocation, cl_context context, cl_mem_flags flags,
                  const cl_image_format* format, const cl_image_desc* description, void* host,
                  cl_int*& status) {
  const cl_image_desc image = description != nullptr ? *description : cl_image_desc{};
  Triple shape = extent_of(image);
  shape[0] *= format != nullptr ? element_size(*format) : 0;
  const Operand source = image_host_operand(host, image.image_type, shape, image.image_row_pitch,
                                            image.image_slice_pitch);
  create(invocation, context, flags, copy_of(source, {}, shape), known_object(image.buffer).id,
         status);
}

void create_image_2d(Invocation& invocation, cl_context context, cl_mem_flags flags,
                     const cl_image_format* format, size_t width, size_t height, size_t pitch,
                     void* host, cl_int*& status) {
  const cl_image_desc image{CL_MEM_OBJECT_IMAGE2D, width, height, 1, 0, pitch, 0, 0, 0, {}};
  create_image(invocation, context, flags, format, &image, host, status);
}

void create_image_3d(Invocation& invocation, cl_context context, cl_mem_flags flags,
                     const cl_image_format* format, size_t width, size_t height, size_t depth,
                     size_t pitch, size_t slice_pitch, void* host, cl_int*& status) {
  const cl_image_desc image{CL_MEM_OBJECT_IMAGE3D, width, height, depth, 0, pitch,
                            slice_pitch,           0,     0,      {}};
  create_image(invocation, context, flags, format, &image, host, status);
}

}  // namespace xfertrace::opencl
