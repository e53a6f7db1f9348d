#pragma once

#include <optional>

#include "record/events.h"

namespace xfertrace {

// The host side of a copy between host and device.
struct HostSide {
  const event::Copy& copy;
  const event::Side& side;

  [[nodiscard]] bool is_upload() const { return copy.direction == Direction::HtoD; }

  [[nodiscard]] const event::Side& device_side() const {
    return is_upload() ? copy.target : copy.source;
  }

  [[nodiscard]] bool is_used_after_return(const event::Call& call, Api api) const {
    if (copy.host_use != HostUse::kUsual) return copy.host_use == HostUse::kAfterReturn;
    return !call.blocking && (api != Api::CUDA || copy.host_memory != HostMemory::PAGEABLE);
  }

  // The distance from the first copied byte to just past the last, including the gaps between rows.
  [[nodiscard]] uint64_t extent() const {
    const auto [width, height, depth] = copy.shape;
    if (copy.bytes == 0 || width == 0) return copy.bytes;
    return (depth - 1) * side.slice_pitch + (height - 1) * side.pitch + width;
  }

  [[nodiscard]] bool is_contiguous() const {
    const auto [width, height, depth] = copy.shape;
    return (height <= 1 || side.pitch == width) &&
           (depth <= 1 || side.slice_pitch == width * height);
  }
};

// Returns nothing for managed memory, because reading it would migrate its pages. It also returns
// nothing for maps and migrations, for which the program gives no host buffer.
inline std::optional<HostSide> host_side_of(const event::Copy& copy) {
  using enum pb::Copy::Cause;
  if (copy.host_memory == HostMemory::MANAGED || (copy.cause != REQUEST && copy.cause != CREATE)) {
    return std::nullopt;
  }
  if (copy.direction == Direction::HtoD) return HostSide{copy, copy.source};
  if (copy.direction == Direction::DtoH) return HostSide{copy, copy.target};
  return std::nullopt;
}

// Returns nothing unless the call makes exactly one copy.
inline std::optional<HostSide> host_side_of(const event::Call& call) {
  if (call.kind != CallKind::COPY || call.copies.size() != 1) return std::nullopt;
  return host_side_of(call.copies.front());
}

}  // namespace xfertrace
