#include "staging/temporaries.h"

#include <algorithm>
#include <bit>

#include "origin/python_stack.h"
#include "python/arguments.h"
#include "record/writer.h"
#include "staging/allocations.h"
#include "staging/pieces.h"

namespace xfertrace::staging {
namespace {

// Fills in what the Python call's argument tells, if the copy has as many elements as that.
UsedTemporary describe_array(event::Staging& staging,
                             const std::optional<python::Argument>& argument, uint64_t device) {
  constexpr uint64_t kWidestItem = 16;
  constexpr UsedTemporary kUnseen{};
  if (!argument || staging.bytes % argument->array.items != 0) return kUnseen;
  const python::Array* array = &argument->array;
  const uint64_t item_size = staging.bytes / array->items;
  if (item_size > kWidestItem || !std::has_single_bit(item_size)) return kUnseen;
  if (array->address == device) return kUnseen;
  // PyTorch converts a transposed array without reordering it.
  const bool is_converted = item_size != array->item_size;
  const uint64_t segments = is_converted && !array->has_gaps() ? 1 : array->segments;
  set_array(staging, array->address, segments);
  using enum pb::Staging::Kind;
  // Two types can have the same size, as float16 and bfloat16 do.
  const bool converts = is_converted || argument->effect == python::Effect::kPacksOrConverts;
  staging.kind = converts ? CONVERTED : BOUNCED;
  if (segments > 1) staging.kind = PACKED;
  if (staging.kind != BOUNCED) staging.extent = array->extent;
  return UsedTemporary{array->address, array->extent};
}

// An upload's staging lasts until its call, but does not include other GPU calls.
void set_times(event::Staging& staging, const Temporaries& own, const Moment& start) {
  const uint64_t in_gpu_calls = own.time_in_gpu_calls - start.time_in_gpu_calls;
  const uint64_t passed = own.gpu_call_start - start.time;
  staging.time = start.time;
  staging.duration = passed - std::min(in_gpu_calls, passed);
}

}  // namespace

std::optional<UsedTemporary> use_temporary(uint64_t address, const event::Call& call, uint64_t id) {
  Temporaries& own = ThreadLocal<Temporaries>::get();
  const event::Copy& copy = call.copies.front();
  auto* found = std::ranges::find(own.allocations, address, &Allocation::address);
  if (found == own.allocations.end() || address == 0) return std::nullopt;
  const std::span<const PythonFrame> frames = own.stack.capture();
  if (frames.empty() || found->place != place_of(frames)) return std::nullopt;
  const Allocation allocation = std::exchange(*found, {});
  const bool is_download = copy.direction == Direction::DtoH;
  if (allocation.bytes != copy.bytes || (!is_download && allocation.made.work != own.work)) {
    return std::nullopt;
  }
  event::Staging staging{.call = id, .bytes = copy.bytes, .stack = call.stack};
  const UsedTemporary used = describe_array(staging, python::watched_argument(frames.front()),
                                            (is_download ? copy.source : copy.target).address);
  // The argument needed neither packing nor converting, so the call did other work.
  if (staging.kind == pb::Staging::Kind::BOUNCED) return std::nullopt;
  if (!is_download) set_times(staging, own, allocation.made);
  if (!allocation.is_freed) own.in_use = {address, allocation.place, is_download, staging};
  if (allocation.is_freed && !is_download) emit(staging);
  return used;
}

std::optional<python::Preparation> preparation_of(const event::Call& call, uint64_t id,
                                                  std::span<const PythonFrame> frames) {
  Temporaries& own = ThreadLocal<Temporaries>::get();
  const event::Copy& copy = call.copies.front();
  const PythonFrame& frame = frames.front();
  const bool is_pinned = copy.host_memory == HostMemory::PINNED;
  std::optional<python::Argument> original;
  Moment start{own.gpu_call_start, own.time_in_gpu_calls};
  if (is_pinned) {
    const std::optional<python::Argument> pinned = python::last_pinned_argument();
    if (pinned && pinned->time > own.last_work_end &&
        python::follows(frame.code, frame.instruction, *pinned)) {
      original = original_of(own, *pinned);
      // The time before a new pinned block was allocated cannot be told from that allocation's.
      start.time = std::max(original->time, own.pinning_end);
    }
  } else {
    auto* found = std::ranges::find(own.allocations, copy.source.address, &Allocation::address);
    if (found == own.allocations.end() || found->bytes != copy.bytes || found->is_freed ||
        found->made.work != own.work || !python::follows(frame.code, frame.instruction, *found)) {
      return std::nullopt;
    }
    original = std::move(found->original);
    start = std::exchange(*found, {}).made;
    if (original) start.time = original->time;
  }
  event::Staging staging{.call = id, .bytes = copy.bytes, .stack = call.stack, .is_estimate = true};
  const UsedTemporary used = describe_array(staging, original, copy.target.address);
  staging.is_tentative = used.address == 0;
  set_times(staging, own, start);
  // In `normalize(x.float()).cuda()`, other work comes between the two.
  if (const uint64_t end = python::end_of_last_preparation(); end > start.time) {
    staging.duration = std::min(staging.duration, end - start.time);
  }
  if (!is_pinned) own.in_use = {copy.source.address, place_of(frames), false, staging, true};
  return python::Preparation{staging, used.address, used.extent};
}

std::optional<python::Preparation> small_temporary_of(const event::Call& call, uint64_t id,
                                                      const PythonFrame& frame) {
  // Frameworks upload many scalars and short lists, whose calls are not worth watching.
  constexpr uint64_t kLeastWatchedBytes = 256;
  const event::Copy& copy = call.copies.front();
  if (copy.bytes < kLeastWatchedBytes) return std::nullopt;
  std::optional<python::Argument> argument = python::watched_argument(frame);
  if (argument && argument->array.holds(copy.source.address, copy.bytes)) return std::nullopt;
  event::Staging staging{.call = id, .bytes = copy.bytes, .stack = call.stack};
  const UsedTemporary used = describe_array(staging, argument, copy.target.address);
  if (staging.kind == pb::Staging::Kind::BOUNCED) return std::nullopt;
  staging.is_tentative = used.address == 0;
  return python::Preparation{staging, used.address, used.extent};
}

std::optional<UsedTemporary> use_buffer_of_cupy(const event::Call& call, uint64_t id,
                                                const PythonFrame& frame) {
  const event::Copy& copy = call.copies.front();
  const std::optional<python::Argument> argument = python::watched_argument(frame);
  if (!argument || argument->array.holds(copy.source.address, copy.bytes) ||
      !python::is_cupys_constructor(frame)) {
    return std::nullopt;
  }
  event::Staging staging{.call = id, .bytes = copy.bytes, .stack = call.stack};
  const UsedTemporary used = describe_array(staging, argument, copy.target.address);
  if (used.address == 0) return std::nullopt;
  // CuPy allocates on the device first. A small array takes less time than the call's other work.
  const Temporaries& own = ThreadLocal<Temporaries>::get();
  staging.time = std::max(argument->time, own.gpu_call_end);
  if (copy.bytes >= kLeastBytes) staging.duration = own.gpu_call_start - staging.time;
  emit(staging);
  return used;
}

python::Preparation describe_for_cupy(const python::InspectionRequest& request,
                                      const std::optional<python::Array>& given) {
  const bool is_large = request.host_bytes >= kLeastBytes;
  event::Staging staging{.call = request.call,
                         .bytes = request.host_bytes,
                         .stack = request.stack,
                         .is_estimate = is_large};
  std::optional<python::Argument> argument;
  if (given) argument = {.array = *given};
  const UsedTemporary used = describe_array(staging, argument, request.target);
  return {staging, used.address, used.extent, is_large};
}

}  // namespace xfertrace::staging
