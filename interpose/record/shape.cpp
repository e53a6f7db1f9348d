#include "record/shape.h"

#include <algorithm>

#include "record/labels.h"

namespace xfertrace {
namespace {

constexpr HostMemory kDevice = HostMemory::NO_HOST_MEMORY;

// Managed memory can be on either side of the link. It counts as device memory unless the copy's
// other side is on a device.
HostMemory role_of(const Operand& operand, const Operand& other) {
  return operand.kind == HostMemory::MANAGED && other.kind != kDevice ? kDevice : operand.kind;
}

}  // namespace

event::Copy copy_of(const Operand& source, const Operand& target, uint64_t bytes) {
  event::Copy copy{.bytes = bytes, .source = source.side, .target = target.side};
  copy.source.label = label_of(copy.source);
  copy.target.label = label_of(copy.target);
  const HostMemory from = role_of(source, target);
  const HostMemory to = role_of(target, source);
  if (from == kDevice && to == kDevice) {
    const bool are_known = copy.source.device != 0 && copy.target.device != 0;
    const bool differ = copy.source.device != copy.target.device;
    copy.direction = are_known && differ ? Direction::PtoP : Direction::DtoD;
  } else if (from != kDevice && to != kDevice) {
    copy.direction = Direction::HtoH;
    copy.host_memory = from == to ? from : HostMemory::MIXED;
  } else {
    copy.direction = to == kDevice ? Direction::HtoD : Direction::DtoH;
    copy.host_memory = to == kDevice ? from : to;
  }
  return copy;
}

event::Copy copy_of(const Operand& source, const Operand& target, const Triple& shape) {
  event::Copy copy = copy_of(source, target, shape[0] * shape[1] * shape[2]);
  copy.shape = shape;
  return copy;
}

event::Side with_layout(event::Side side, const Triple& origin, uint64_t pitch,
                        uint64_t slice_pitch) {
  side.address += origin[0] + origin[1] * pitch + origin[2] * slice_pitch;
  side.pitch = pitch;
  side.slice_pitch = slice_pitch;
  return side;
}

uint64_t segments(const event::Copy& copy) {
  const auto of_side = [&shape = copy.shape](const event::Side& side) -> uint64_t {
    const auto [width, height, depth] = shape;
    if (side.pitch == 0 || width * height * depth == 0) return 1;
    if (height > 1 && side.pitch != width) return height * depth;
    return depth > 1 && side.slice_pitch != width * height ? depth : 1;
  };
  return std::max(of_side(copy.source), of_side(copy.target));
}

}  // namespace xfertrace
