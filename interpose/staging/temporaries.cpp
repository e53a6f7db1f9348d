#include "staging/temporaries.h"

#include <algorithm>
#include <array>
#include <bit>

#include "origin/python_stack.h"
#include "python/arguments.h"
#include "record/writer.h"
#include "staging/pieces.h"

namespace xfertrace::staging {
namespace {

// A thread's totals at some moment.
struct Moment {
  uint64_t time = 0;
  uint64_t time_in_gpu_calls = 0;
  // Its copies and launches.
  uint64_t work = 0;
};

struct Allocation {
  uint64_t address = 0;
  uint64_t bytes = 0;
  // Identifies the Python frames that it was made in.
  uint64_t place = 0;
  Moment made{};
  // Those same frames have freed it. A library does that before the upload if it bounces the
  // temporary.
  bool is_freed = false;
  // Like `place`, but without the frames of JAX's own code.
  uint64_t place_outside_jax = 0;
  // When the thread next allocated or asked JAX's plugin for something, if it has.
  uint64_t end = 0;
};

// The one that the thread's last such copy used, until it is freed.
struct Temporary {
  uint64_t address = 0;
  uint64_t place = 0;
  bool is_of_download = false;
  event::Staging staging{};
};

struct Temporaries {
  // The newest comes first. One call can make several, as when it both packs and converts.
  std::array<Allocation, 16> allocations{};
  Temporary in_use;
  uint64_t time_in_gpu_calls = 0, work = 0;
  uint64_t gpu_call_start = 0, gpu_call_end = 0;
  PythonStack stack;
};

uint64_t place_outside_jax(std::span<const PythonFrame> frames) {
  const auto first = std::ranges::find_if(frames, [](const PythonFrame& frame) {
    return file_of(frame).find("/jax/_src/") == std::string::npos;
  });
  return place_of({first, frames.end()});
}

void end_newest_allocation(Temporaries& own, uint64_t time) {
  if (own.allocations.front().end == 0) own.allocations.front().end = time;
}

// Fills in what the Python call's argument tells, if the copy has as many elements as that.
UsedTemporary describe_array(event::Staging& staging,
                             const std::optional<python::Argument>& argument, uint64_t device) {
  constexpr uint64_t kWidestItem = 16;
  constexpr UsedTemporary kUnseen{};
  if (!argument || staging.bytes % argument->array.items != 0) return kUnseen;
  const python::Array* array = &argument->array;
  const uint64_t item_size = staging.bytes / array->items;
  if (item_size > kWidestItem || !std::has_single_bit(item_size)) return kUnseen;
  // In `x.copy_(y)` and `x.to("cpu", dtype)`, the argument can be the device's side.
  const std::optional<KnownMemory> known = known_memory().find(array->address);
  if ((known && host_memory_of(known->kind) != HostMemory::PINNED) || array->address == device) {
    return kUnseen;
  }
  // PyTorch converts a transposed array without reordering it.
  const bool is_converted = item_size != array->item_size;
  const uint64_t segments = is_converted && !array->has_gaps() ? 1 : array->segments;
  set_array(staging, array->address, segments);
  using enum pb::Staging::Kind;
  // Two types can have the same size, as float16 and bfloat16 do.
  staging.kind = is_converted || argument->is_of_to ? CONVERTED : BOUNCED;
  if (segments > 1) staging.kind = PACKED;
  return UsedTemporary{array->address, array->extent};
}

// Records a temporary's staging, and the time that it took to free it. Memory that outlives its
// Python call is that call's result or the program's own array, and no temporary.
void finish(Temporaries& own, uint64_t start_of_free) {
  Temporary temporary = std::exchange(own.in_use, {});
  const uint64_t end = now();
  if (place_of(own.stack.capture()) != temporary.place) return;
  event::Staging& staging = temporary.staging;
  if (!temporary.is_of_download) {
    emit(staging);
    staging.bytes = 0;
  }
  staging.time = temporary.is_of_download ? own.gpu_call_end : start_of_free;
  staging.duration = end - staging.time;
  emit(staging);
}

}  // namespace

bool follows_allocations() { return ThreadLocal<Temporaries>::find() != nullptr; }

bool may_be_temporary(uint64_t address) {
  const Temporaries* own = ThreadLocal<Temporaries>::find();
  if (own == nullptr || address == 0) return false;
  return own->in_use.address == address ||
         std::ranges::count(own->allocations, address, &Allocation::address) != 0;
}

void note_allocation(uint64_t address, uint64_t bytes, uint64_t start) {
  Temporaries& own = ThreadLocal<Temporaries>::get();
  end_newest_allocation(own, start);
  std::shift_right(own.allocations.begin(), own.allocations.end(), 1);
  const std::span<const PythonFrame> frames = own.stack.capture();
  own.allocations.front() = {.address = address,
                             .bytes = bytes,
                             .place = place_of(frames),
                             .made = {start, own.time_in_gpu_calls, own.work},
                             .place_outside_jax = place_outside_jax(frames)};
}

void note_release(uint64_t address, uint64_t start) {
  Temporaries& own = ThreadLocal<Temporaries>::get();
  if (own.in_use.address == address) return finish(own, start);
  auto* found = std::ranges::find(own.allocations, address, &Allocation::address);
  if (found == own.allocations.end()) return;
  const bool is_temporary = !found->is_freed && found->place == place_of(own.stack.capture());
  found->is_freed = true;
  if (!is_temporary) *found = {};
}

void begin_gpu_call() { ThreadLocal<Temporaries>::get().gpu_call_start = now(); }

void end_gpu_call(CallKind kind) {
  Temporaries& own = ThreadLocal<Temporaries>::get();
  own.gpu_call_end = now();
  own.time_in_gpu_calls += own.gpu_call_end - own.gpu_call_start;
  if (kind == CallKind::COPY || kind == CallKind::KERNEL || kind == CallKind::GRAPH) ++own.work;
}

std::optional<Span> take_conversion_by_jax(uint64_t address, uint64_t bytes) {
  Temporaries& own = ThreadLocal<Temporaries>::get();
  end_newest_allocation(own, now());
  auto* found = std::ranges::find(own.allocations, address, &Allocation::address);
  if (found == own.allocations.end()) return std::nullopt;
  const Allocation made = std::exchange(*found, {});
  const bool is_conversion = made.bytes == bytes && !made.is_freed &&
                             made.place_outside_jax == place_outside_jax(own.stack.capture());
  return is_conversion ? std::optional(Span{made.made.time, made.end}) : std::nullopt;
}

std::optional<UsedTemporary> use_temporary(uint64_t address, const event::Call& call, uint64_t id) {
  Temporaries& own = ThreadLocal<Temporaries>::get();
  const event::Copy& copy = call.copies.front();
  auto* found = std::ranges::find(own.allocations, address, &Allocation::address);
  if (found == own.allocations.end() || address == 0) return std::nullopt;
  const Allocation allocation = std::exchange(*found, {});
  const std::span<const PythonFrame> frames = own.stack.capture();
  const bool is_download = copy.direction == Direction::DtoH;
  if (frames.empty() || allocation.place != place_of(frames) || allocation.bytes != copy.bytes ||
      (!is_download && allocation.made.work != own.work)) {
    return std::nullopt;
  }
  event::Staging staging{.call = id, .bytes = copy.bytes, .stack = call.stack};
  const UsedTemporary used = describe_array(staging, python::watched_argument(frames.front()),
                                            (is_download ? copy.source : copy.target).address);
  // The argument needed neither packing nor converting, so the call did other work.
  if (staging.kind == pb::Staging::Kind::BOUNCED) return std::nullopt;
  if (!is_download) {
    const uint64_t in_gpu_calls = own.time_in_gpu_calls - allocation.made.time_in_gpu_calls;
    const uint64_t passed = own.gpu_call_start - allocation.made.time;
    staging.time = allocation.made.time;
    staging.duration = passed - std::min(in_gpu_calls, passed);
  }
  if (!allocation.is_freed) own.in_use = {address, allocation.place, is_download, staging};
  if (allocation.is_freed && !is_download) emit(staging);
  return used;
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

}  // namespace xfertrace::staging
