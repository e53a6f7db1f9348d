#include "cuda/copies.h"

#include <vector>

#include "cuda/cuda_call.h"
#include "cuda/node_origins.h"

namespace xfertrace::cuda {
namespace {

event::Copy unified_copy(CUdeviceptr target, CUdeviceptr source, size_t bytes) {
  return copy_of(linear_operand(source, CU_MEMORYTYPE_UNIFIED),
                 linear_operand(target, CU_MEMORYTYPE_UNIFIED), bytes);
}

}  // namespace

void record_copies(Invocation& invocation, std::span<const event::Copy> copies,
                   StreamArgument stream) {
  if (is_capturing(invocation, stream)) {
    for (const event::Copy& copy : copies) remember_node_origin(copy);
    return;
  }
  event::Call call = call_on(invocation, CallKind::COPY, stream);
  call.blocking = !stream;
  call.copies = copies;
  record(invocation, call);
}

void copy_unified(Invocation& invocation, CUdeviceptr target, CUdeviceptr source, size_t bytes,
                  StreamArgument stream) {
  record_copy(invocation, unified_copy(target, source, bytes), stream);
}

void copy_peer(Invocation& invocation, CUdeviceptr target, CUcontext /*target_context*/,
               CUdeviceptr source, CUcontext /*source_context*/, size_t bytes,
               StreamArgument stream) {
  copy_linear(invocation, target, source, bytes, stream);
}

void copy_between_arrays(Invocation& invocation, CUarray target, size_t target_offset,
                         CUarray source, size_t source_offset, size_t bytes) {
  record_copy(invocation,
              copy_of(array_operand(source, {source_offset}),
                      array_operand(target, {target_offset}), bytes),
              {});
}

void copy_batch(Invocation& invocation, const CUdeviceptr* targets, const CUdeviceptr* sources,
                const size_t* sizes, size_t count, const CUmemcpyAttributes* attributes,
                const size_t* attribute_indices, size_t attribute_count, CUstream stream) {
  if (targets == nullptr || sources == nullptr || sizes == nullptr) count = 0;
  if (attributes == nullptr || attribute_indices == nullptr) attribute_count = 0;
  std::vector<event::Copy> copies;
  // attributes[k] applies to the copies from attribute_indices[k] up to the next such index.
  for (size_t i = 0, begun = 0; i < count; ++i) {
    while (begun < attribute_count && attribute_indices[begun] <= i) ++begun;
    event::Copy& copy = copies.emplace_back(unified_copy(targets[i], sources[i], sizes[i]));
    if (begun > 0) set_access_order(copy, attributes[begun - 1].srcAccessOrder);
  }
  record_copies(invocation, copies, stream);
}

void copy_with_attributes(Invocation& invocation, CUdeviceptr target, CUdeviceptr source,
                          size_t bytes, const CUmemcpyAttributes* attributes, CUstream stream) {
  const size_t first = 0;
  copy_batch(invocation, &target, &source, &bytes, 1, attributes, &first, 1, stream);
}

void copy_3d_with_attributes(Invocation& invocation, const CUDA_MEMCPY3D_BATCH_OP* operation,
                             unsigned long long flags, CUstream stream) {
  copy_3d_batch(invocation, 1, operation, flags, stream);
}

void copy_fabric_batch(Invocation& invocation, size_t count, const void* operations,
                       unsigned long long /*flags*/, CUstream stream) {
  std::vector<event::Copy> copies;
  for (size_t i = 0; operations != nullptr && i < count; ++i) {
    const FabricCopy& operation = static_cast<const FabricCopy*>(operations)[i];
    if (operation.bytes > 0) copies.push_back(copy_of(operation));
  }
  record_copies(invocation, copies, stream);
}

void copy_3d_batch(Invocation& invocation, size_t count, const CUDA_MEMCPY3D_BATCH_OP* operations,
                   unsigned long long /*flags*/, CUstream stream) {
  std::vector<event::Copy> copies;
  for (size_t i = 0; operations != nullptr && i < count; ++i)
    copies.push_back(copy_of(operations[i]));
  record_copies(invocation, copies, stream);
}

void copy_batch_12080(Invocation& invocation, const CUdeviceptr* targets,
                      const CUdeviceptr* sources, const size_t* sizes, size_t count,
                      CUmemcpyAttributes* attributes, size_t* attribute_indices,
                      size_t attribute_count, size_t* /*failed*/, CUstream stream) {
  copy_batch(invocation, targets, sources, sizes, count, attributes, attribute_indices,
             attribute_count, stream);
}

void copy_3d_batch_12080(Invocation& invocation, size_t count,
                         const CUDA_MEMCPY3D_BATCH_OP* operations, size_t* /*failed*/,
                         unsigned long long flags, CUstream stream) {
  copy_3d_batch(invocation, count, operations, flags, stream);
}

void record_fill(Invocation& invocation, CUdeviceptr address, size_t bytes, StreamArgument stream) {
  if (is_capturing(invocation, stream)) return;
  event::Call call = call_on(invocation, CallKind::FILL, stream);
  call.address = address;
  call.bytes = bytes;
  record(invocation, call);
}

}  // namespace xfertrace::cuda
