#include "record/carried.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <vector>

#include "record/window.h"
#include "record/writer.h"

namespace xfertrace {
namespace {

struct CarriedMemory {
  event::Memory memory;
  CallKind kind;
  uint32_t function, stack;
  uint64_t time, flags;
};

struct Carried {
  std::mutex mutex;
  // By address, so that a block that was freed unnoticed gives way to the next one there.
  std::map<uint64_t, CarriedMemory> memory;
  // Only of memory that is in the trace, which bounds their number.
  std::vector<event::Release> releases;
  uint64_t last_written_memory = 0;
  std::map<uint32_t, event::Stream> streams;

  void write(const event::Memory& block) {
    last_written_memory = std::max(last_written_memory, block.id);
    emit(block);
  }

  // The call has no duration, thread or stream, as it is no part of a window's work. It is there
  // for its stack, by which the memory can be named.
  void write(const CarriedMemory& carried, uint64_t time) {
    event::Memory block = carried.memory;
    Writer& writer = Writer::of_this_thread();
    block.call = writer.write_call({.kind = carried.kind,
                                    .device = {block.device},
                                    .bytes = block.bytes,
                                    .flags = carried.flags,
                                    .time = time,
                                    .function = carried.function,
                                    .stack = carried.stack});
    if (block.call != 0) writer.write(event::Return{.call = block.call});
    write(block);
  }
};

}  // namespace

void record_memory(const event::Memory& memory) {
  Carried& carried = ProcessLocal<Carried>::get();
  const std::lock_guard lock(carried.mutex);
  carried.write(memory);
}

void carry_memory(const event::Memory& memory, const event::Call& call) {
  Carried& carried = ProcessLocal<Carried>::get();
  const std::lock_guard lock(carried.mutex);
  const CarriedMemory block{memory, call.kind, call.function, call.stack, call.time, call.flags};
  // The window may have opened during the call.
  if (is_window_open()) return carried.write(block, std::min(call.time, end_of_last_gap - 1));
  carried.memory.insert_or_assign(memory.address, block);
}

void record_release(const event::Release& release, uint64_t address) {
  Carried& carried = ProcessLocal<Carried>::get();
  const std::lock_guard lock(carried.mutex);
  if (is_window_open()) return emit(release);
  const auto kept = carried.memory.find(address);
  if (kept != carried.memory.end() && kept->second.memory.id == release.memory) {
    carried.memory.erase(kept);
  } else if (release.memory <= carried.last_written_memory) {
    carried.releases.push_back(release);
  }
}

void record_stream(const event::Stream& stream) {
  Carried& carried = ProcessLocal<Carried>::get();
  const std::lock_guard lock(carried.mutex);
  if (is_window_open()) return emit(stream);
  carried.streams.emplace(stream.id, stream);
}

void forget_stream(uint32_t id) {
  Carried& carried = ProcessLocal<Carried>::get();
  const std::lock_guard lock(carried.mutex);
  carried.streams.erase(id);
}

void write_carried(uint64_t start_of_gap, const std::function<void()>& open_window) {
  Carried& carried = ProcessLocal<Carried>::get();
  const std::lock_guard lock(carried.mutex);
  for (const event::Release& release : std::exchange(carried.releases, {})) emit(release);
  for (const auto& [id, stream] : std::exchange(carried.streams, {})) emit(stream);
  for (const auto& [address, block] : std::exchange(carried.memory, {})) {
    carried.write(block, std::max(block.time, start_of_gap));
  }
  open_window();
}

}  // namespace xfertrace
