#include "cuda/copy_parameters.h"

#include "cuda/arrays.h"
#include "cuda/memory.h"
#include "record/writer.h"

namespace xfertrace::cuda {
namespace {

// The fields that CUDA's 2D and 3D structures have for each side.
struct PitchedOperand {
  CUmemorytype type;
  const void* host;
  CUdeviceptr device;
  CUarray array;
  Triple origin;
  uint64_t pitch;
  uint64_t rows;  // in a slice
};

Operand operand_of(const PitchedOperand& given, const Triple& shape) {
  if (given.type == CU_MEMORYTYPE_ARRAY) return array_operand(given.array, given.origin);
  const CUdeviceptr base = given.type == CU_MEMORYTYPE_HOST ? address_of(given.host) : given.device;
  const uint64_t pitch = given.pitch != 0 ? given.pitch : shape[0];
  const uint64_t slice_pitch = pitch * (given.rows != 0 ? given.rows : shape[1]);
  // Look up the first copied byte, not the base address. Only the copied part of an array has to be
  // pinned or mapped.
  const uint64_t first = with_layout({.address = base}, given.origin, pitch, slice_pitch).address;
  Operand operand = linear_operand(first, given.type);
  operand.side = with_layout(operand.side, {}, pitch, slice_pitch);
  operand.side.argument = base;
  return operand;
}

event::Copy shaped_copy(const PitchedOperand& source, const PitchedOperand& target,
                        const Triple& shape) {
  return copy_of(operand_of(source, shape), operand_of(target, shape), shape);
}

template <class Parameters>
event::Copy copy_3d(const Parameters& p) {
  return shaped_copy({p.srcMemoryType,
                      p.srcHost,
                      p.srcDevice,
                      p.srcArray,
                      {p.srcXInBytes, p.srcY, p.srcZ},
                      p.srcPitch,
                      p.srcHeight},
                     {p.dstMemoryType,
                      p.dstHost,
                      p.dstDevice,
                      p.dstArray,
                      {p.dstXInBytes, p.dstY, p.dstZ},
                      p.dstPitch,
                      p.dstHeight},
                     {p.WidthInBytes, p.Height, p.Depth});
}

// A 3D batch gives its sizes in elements. If neither side is a CUDA array, an element is a byte.
uint64_t element_size_of(const CUDA_MEMCPY3D_BATCH_OP& operation) {
  for (const CUmemcpy3DOperand& operand : {operation.src, operation.dst}) {
    if (operand.type == CU_MEMCPY_OPERAND_TYPE_ARRAY) return element_size(operand.op.array.array);
  }
  return 1;
}

PitchedOperand in_bytes(const CUmemcpy3DOperand& operand, uint64_t element) {
  if (operand.type == CU_MEMCPY_OPERAND_TYPE_ARRAY) {
    const auto& [array, offset] = operand.op.array;
    return {CU_MEMORYTYPE_ARRAY, nullptr, 0, array, {offset.x * element, offset.y, offset.z}, 0, 0};
  }
  const auto& linear = operand.op.ptr;
  return {CU_MEMORYTYPE_UNIFIED,      nullptr,           linear.ptr, nullptr, {},
          linear.rowLength * element, linear.layerHeight};
}

}  // namespace

Operand linear_operand(CUdeviceptr address, CUmemorytype claimed) {
  std::optional<KnownMemory> known = known_memory().find(address);
  // Decide whether to ask the driver. All ways to pin memory are hooked, so an unknown host address
  // is pageable. But device memory can be imported, or be a global variable, without a hook seeing
  // it. A host address that we have down as device memory means that our entry is in doubt.
  const bool needs_asking =
      claimed == CU_MEMORYTYPE_HOST ? known && known->kind == MemoryKind::DEVICE : !known;
  if (needs_asking) known = ask_driver_about(address);

  Operand operand{{.address = address, .argument = address}};
  if (known) {
    operand.kind = host_memory_of(known->kind);
    operand.side.memory = known->id;
    operand.side.device = known->kind == MemoryKind::DEVICE ? known->device.id : 0;
  } else if (claimed != CU_MEMORYTYPE_DEVICE) {
    operand.kind = HostMemory::PAGEABLE;
  }
  return operand;
}

Operand array_operand(CUarray array, const Triple& origin) { return {array_side(array, origin)}; }

event::Copy copy_of(const CUDA_MEMCPY2D& parameters) {
  const CUDA_MEMCPY2D& p = parameters;
  return shaped_copy(
      {p.srcMemoryType, p.srcHost, p.srcDevice, p.srcArray, {p.srcXInBytes, p.srcY}, p.srcPitch, 0},
      {p.dstMemoryType, p.dstHost, p.dstDevice, p.dstArray, {p.dstXInBytes, p.dstY}, p.dstPitch, 0},
      {p.WidthInBytes, p.Height, 1});
}

event::Copy copy_of(const CUDA_MEMCPY3D& parameters) { return copy_3d(parameters); }

event::Copy copy_of(const CUDA_MEMCPY3D_PEER& parameters) { return copy_3d(parameters); }

event::Copy copy_of(const CUDA_MEMCPY3D_BATCH_OP& operation) {
  const uint64_t element = element_size_of(operation);
  if (element == 0) emit(event::Loss{pb::Loss::Kind::UNKNOWN_SIZE});
  const CUextent3D& extent = operation.extent;
  event::Copy copy = shaped_copy(in_bytes(operation.src, element), in_bytes(operation.dst, element),
                                 {extent.width * element, extent.height, extent.depth});
  set_access_order(copy, operation.srcAccessOrder);
  return copy;
}

event::Copy copy_of(const FabricCopy& operation) {
  const auto is_local = [](const FabricCopy::Side& side) { return side.type == side.kPointer; };
  const auto operand = [&](const FabricCopy::Side& side) {
    return is_local(side) ? linear_operand(side.pointer, CU_MEMORYTYPE_UNIFIED)
                          : Operand{{.address = side.endpoint_offset}};
  };
  event::Copy copy = copy_of(operand(operation.source), operand(operation.target), operation.bytes);
  if (copy.direction == Direction::DtoD &&
      !(is_local(operation.source) && is_local(operation.target))) {
    copy.direction = Direction::PtoP;
  }
  set_access_order(copy, CU_MEMCPY_SRC_ACCESS_ORDER_STREAM);
  return copy;
}

// A download's host memory is its target, which is always written in the order of the stream.
void set_access_order(event::Copy& copy, CUmemcpySrcAccessOrder order) {
  const bool is_read_at_once =
      copy.direction == Direction::HtoD && order == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL;
  copy.host_use = is_read_at_once ? HostUse::kDuringCall : HostUse::kAfterReturn;
}

}  // namespace xfertrace::cuda
