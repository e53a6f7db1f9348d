#include "cuda/arrays.h"

#include <algorithm>

#include "base/locals.h"
#include "base/range_map.h"
#include "cuda/cuda_call.h"
#include "cuda/driver.h"

namespace xfertrace::cuda {
namespace {

struct KnownArray {
  uint64_t id;
  uint64_t bytes;
  uint32_t device;
};

RangeMap<KnownArray>& arrays() { return ProcessLocal<RangeMap<KnownArray>>::get(); }

uint64_t bytes_of_element(const CUDA_ARRAY3D_DESCRIPTOR& descriptor) {
  const uint64_t channels = descriptor.NumChannels;
  switch (descriptor.Format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8:
    case CU_AD_FORMAT_UNORM_INT8X1 ... CU_AD_FORMAT_UNORM_INT8X4:
    case CU_AD_FORMAT_SNORM_INT8X1 ... CU_AD_FORMAT_SNORM_INT8X4: return channels;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
    case CU_AD_FORMAT_UNORM_INT16X1 ... CU_AD_FORMAT_UNORM_INT16X4:
    case CU_AD_FORMAT_SNORM_INT16X1 ... CU_AD_FORMAT_SNORM_INT16X4: return 2 * channels;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT: return 4 * channels;
    case CU_AD_FORMAT_UNORM_INT_101010_2: return 4;
    default: return 0;
  }
}

CUDA_ARRAY3D_DESCRIPTOR describe(CUarray array) {
  CUDA_ARRAY3D_DESCRIPTOR descriptor{};
  driver::array_descriptor(&descriptor, array);
  return descriptor;
}

}  // namespace

event::Side array_side(CUarray array, const Triple& origin) {
  const KnownArray known = arrays().find(address_of(array)).value_or(KnownArray{});
  return {
      .memory = known.id, .origin = origin, .device = known.device, .argument = address_of(array)};
}

uint64_t element_size(CUarray array) { return bytes_of_element(describe(array)); }

void create_array(Invocation& invocation, CUarray* array, const void* /*descriptor*/) {
  const event::Call call = call_of(CallKind::ALLOCATE);
  CudaCall made(invocation, call);
  if (!made.succeeded()) return;
  const CUDA_ARRAY3D_DESCRIPTOR shape = describe(*array);
  const uint64_t bytes = bytes_of_element(shape) * shape.Width * std::max<size_t>(shape.Height, 1) *
                         std::max<size_t>(shape.Depth, 1);
  const uint64_t id = made.define({MemoryKind::OBJECT, address_of(*array), bytes, call.device.id});
  arrays().insert(address_of(*array), 1, {id, bytes, call.device.id});
}

void destroy_array(Invocation& invocation, CUarray array) {
  const auto erased = arrays().erase(address_of(array));
  CudaCall made(invocation, call_of(CallKind::FREE));
  for (const auto& range : erased) {
    if (made.succeeded()) {
      made.release(range.value.id, range.start, range.value.bytes, true);
    } else {
      arrays().insert(range.start, 1, range.value);
    }
  }
}

// A mipmapped array is copied a level at a time, so each level is an array of the trace.
void get_array_level(Invocation& invocation, CUarray* level, CUmipmappedArray /*whole*/,
                     unsigned /*index*/) {
  create_array(invocation, level, nullptr);
}

}  // namespace xfertrace::cuda
