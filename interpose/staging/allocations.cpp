#include "staging/allocations.h"

#include <algorithm>

#include "base/own_time.h"
#include "record/writer.h"

namespace xfertrace::staging {
namespace {

uint64_t place_outside_jax(std::span<const PythonFrame> frames) {
  const auto first = std::ranges::find_if(frames, [](const PythonFrame& frame) {
    return file_of(frame).find("/jax/_src/") == std::string::npos;
  });
  return place_of({first, frames.end()});
}

// Between windows, the thread may have freed any of its allocations unseen.
Temporaries& current_temporaries() {
  Temporaries& own = ThreadLocal<Temporaries>::get();
  if (own.gap.reset()) [[unlikely]] {
    own.allocations = {};
    own.in_use = {};
    own.gpu_call_end = own.last_work_end = end_of_last_gap;
  }
  return own;
}

void end_newest_allocation(Temporaries& own, uint64_t time) {
  if (own.allocations.front().end == 0) own.allocations.front().end = time;
}

// Records a temporary's staging, and the time that it took to free it. Memory that outlives its
// Python call is that call's result or the program's own array, and no temporary.
void finish(Temporaries& own, uint64_t start_of_free) {
  Temporary temporary = std::exchange(own.in_use, {});
  const uint64_t end = now();
  if (place_of(own.stack.capture()) != temporary.place) return;
  event::Staging& staging = temporary.staging;
  if (!temporary.is_of_download) {
    if (!temporary.lacks_only_release) emit(staging);
    staging.bytes = 0;
  }
  staging.time = temporary.is_of_download ? own.gpu_call_end : start_of_free;
  staging.duration = end - staging.time;
  emit(staging);
}

}  // namespace

python::Argument original_of(const Temporaries& own, const python::Argument& argument) {
  const auto* made =
      std::ranges::find(own.allocations, argument.array.address, &Allocation::address);
  const bool is_chained = made != own.allocations.end() && made->original &&
                          made->made.work == own.work &&
                          made->original->array.items == argument.array.items &&
                          python::follows(argument.code, argument.instruction, *made);
  return is_chained ? *made->original : argument;
}

bool follows_allocations() { return ThreadLocal<Temporaries>::find() != nullptr; }

bool may_be_temporary(uint64_t address) {
  const Temporaries* own = ThreadLocal<Temporaries>::find();
  if (own == nullptr || address == 0 || own->gap.has_missed_calls()) return false;
  // A window's last upload still has its temporary to free when that closes.
  if (own->in_use.address == address) return true;
  return is_window_open() &&
         std::ranges::count(own->allocations, address, &Allocation::address) != 0;
}

void note_allocation(uint64_t address, uint64_t bytes, uint64_t start) {
  Temporaries& own = current_temporaries();
  end_newest_allocation(own, start);
  const std::span<const PythonFrame> frames = own.stack.capture();
  Allocation allocation{.address = address,
                        .bytes = bytes,
                        .place = place_of(frames),
                        .made = {start, own.time_in_gpu_calls, own.work},
                        .place_outside_jax = place_outside_jax(frames)};
  if (!frames.empty()) {
    allocation.code = frames.front().code;
    allocation.instruction = frames.front().instruction;
    const std::optional<python::Argument> argument = python::watched_argument(frames.front());
    if (argument && argument->effect == python::Effect::kPacksOrConverts) {
      allocation.original = original_of(own, *argument);
    }
  }
  std::shift_right(own.allocations.begin(), own.allocations.end(), 1);
  own.allocations.front() = std::move(allocation);
}

void note_release(uint64_t address, uint64_t start) {
  Temporaries& own = ThreadLocal<Temporaries>::get();
  if (own.in_use.address == address) return finish(own, start);
  auto* found = std::ranges::find(own.allocations, address, &Allocation::address);
  if (found == own.allocations.end()) return;
  const bool is_temporary = !found->is_freed && found->place == place_of(own.stack.capture());
  found->is_freed = true;
  if (is_temporary) return;
  // A call that pins a temporary frees it before the upload, which still needs its original.
  found->bytes = 0;
  if (!found->original) *found = {};
}

// The hook has just read the clock, to start the stopwatch.
void begin_gpu_call() {
  current_temporaries().gpu_call_start = own_time.is_running() ? own_time.since() : now();
}

void end_gpu_call(CallKind kind) {
  Temporaries& own = ThreadLocal<Temporaries>::get();
  own.gpu_call_end = now();
  own.time_in_gpu_calls += own.gpu_call_end - own.gpu_call_start;
  if (kind == CallKind::PIN) own.pinning_end = own.gpu_call_end;
  if (kind != CallKind::COPY && kind != CallKind::KERNEL && kind != CallKind::GRAPH) return;
  ++own.work;
  own.last_work_end = own.gpu_call_end;
}

std::optional<Span> take_conversion_by_jax(uint64_t address, uint64_t bytes) {
  Temporaries& own = current_temporaries();
  end_newest_allocation(own, now());
  auto* found = std::ranges::find(own.allocations, address, &Allocation::address);
  if (found == own.allocations.end()) return std::nullopt;
  const Allocation made = std::exchange(*found, {});
  const bool is_conversion = made.bytes == bytes && !made.is_freed &&
                             made.place_outside_jax == place_outside_jax(own.stack.capture());
  return is_conversion ? std::optional(Span{made.made.time, made.end}) : std::nullopt;
}

}  // namespace xfertrace::staging
