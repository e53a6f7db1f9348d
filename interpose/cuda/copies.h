// Copies and memsets. Each handler serves a call's synchronous and asynchronous forms.
#pragma once

#include <cuda.h>

#include <span>

#include "base/range_map.h"
#include "cuda/copy_parameters.h"
#include "cuda/streams.h"

namespace xfertrace::cuda {

void record_copies(Invocation& invocation, std::span<const event::Copy> copies,
                   StreamArgument stream);

void copy_unified(Invocation& invocation, CUdeviceptr target, CUdeviceptr source, size_t bytes,
                  StreamArgument stream = {});
void copy_peer(Invocation& invocation, CUdeviceptr target, CUcontext target_context,
               CUdeviceptr source, CUcontext source_context, size_t bytes,
               StreamArgument stream = {});

// In these calls the type of an argument says which side it is on.
inline Operand operand(const void* host) {
  return linear_operand(address_of(host), CU_MEMORYTYPE_HOST);
}
inline Operand operand(CUdeviceptr device) { return linear_operand(device, CU_MEMORYTYPE_DEVICE); }

inline void record_copy(Invocation& invocation, const event::Copy& copy, StreamArgument stream) {
  record_copies(invocation, {&copy, 1}, stream);
}

void copy_linear(Invocation& invocation, auto target, auto source, size_t bytes,
                 StreamArgument stream = {}) {
  record_copy(invocation, copy_of(operand(source), operand(target), bytes), stream);
}

void copy_to_array(Invocation& invocation, CUarray target, size_t offset, auto source, size_t bytes,
                   StreamArgument stream = {}) {
  record_copy(invocation, copy_of(operand(source), array_operand(target, {offset}), bytes), stream);
}

void copy_from_array(Invocation& invocation, auto target, CUarray source, size_t offset,
                     size_t bytes, StreamArgument stream = {}) {
  record_copy(invocation, copy_of(array_operand(source, {offset}), operand(target), bytes), stream);
}

void copy_between_arrays(Invocation& invocation, CUarray target, size_t target_offset,
                         CUarray source, size_t source_offset, size_t bytes);

void copy_shaped(Invocation& invocation, const auto* parameters, StreamArgument stream = {}) {
  if (parameters == nullptr) return record_copies(invocation, {}, stream);
  record_copy(invocation, copy_of(*parameters), stream);
}

void copy_batch(Invocation& invocation, const CUdeviceptr* targets, const CUdeviceptr* sources,
                const size_t* sizes, size_t count, const CUmemcpyAttributes* attributes,
                const size_t* attribute_indices, size_t attribute_count, CUstream stream);
void copy_3d_batch(Invocation& invocation, size_t count, const CUDA_MEMCPY3D_BATCH_OP* operations,
                   unsigned long long flags, CUstream stream);

void copy_with_attributes(Invocation& invocation, CUdeviceptr target, CUdeviceptr source,
                          size_t bytes, const CUmemcpyAttributes* attributes, CUstream stream);
void copy_3d_with_attributes(Invocation& invocation, const CUDA_MEMCPY3D_BATCH_OP* operation,
                             unsigned long long flags, CUstream stream);
void copy_fabric_batch(Invocation& invocation, size_t count, const void* operations,
                       unsigned long long flags, CUstream stream);

// In CUDA 12.8 the batch calls had one more argument, for the index of the copy that failed.
void copy_batch_12080(Invocation& invocation, const CUdeviceptr* targets,
                      const CUdeviceptr* sources, const size_t* sizes, size_t count,
                      CUmemcpyAttributes* attributes, size_t* attribute_indices,
                      size_t attribute_count, size_t* failed, CUstream stream);
void copy_3d_batch_12080(Invocation& invocation, size_t count,
                         const CUDA_MEMCPY3D_BATCH_OP* operations, size_t* failed,
                         unsigned long long flags, CUstream stream);

void record_fill(Invocation& invocation, CUdeviceptr address, size_t bytes, StreamArgument stream);

void fill(Invocation& invocation, CUdeviceptr address, auto value, size_t count,
          StreamArgument stream = {}) {
  record_fill(invocation, address, sizeof value * count, stream);
}

void fill_2d(Invocation& invocation, CUdeviceptr address, size_t /*pitch*/, auto value,
             size_t width, size_t height, StreamArgument stream = {}) {
  record_fill(invocation, address, sizeof value * width * height, stream);
}

}  // namespace xfertrace::cuda
