#include "call/notify.h"

#include <cinttypes>
#include <cstdio>
#include <string>

#include "record/lifetime.h"
#include "record/live_names.h"
#include "record/messages.h"
#include "record/settings.h"
#include "record/shape.h"

namespace xfertrace {
namespace {

using std::to_string;

bool wants(unsigned bit) { return (settings().notify & bit) != 0; }

std::string api_name(Api api) { return api == Api::CUDA ? "CUDA" : "OpenCL"; }

std::string place(const event::Call& call, const LiveNames& names) {
  return names.place + " device=" + (call.device.id != 0 ? to_string(call.device.ordinal) : "?") +
         " threadid=" + to_string(call.thread);
}

// The time is formatted from integers, because the program's locale may use a decimal comma.
void print_timed(const std::string& line, const event::Call& call) {
  const uint64_t elapsed = call.time - start_time();
  std::array<char, 48> time{};
  std::snprintf(time.data(), time.size(), " t=%" PRIu64 ".%06" PRIu64, elapsed / kSecond,
                elapsed % kSecond / kMicrosecond);
  print_text(line + time.data() + "\n");
}

const char* verb(Direction direction) {
  if (direction == Direction::HtoD) return "upload ";
  return direction == Direction::DtoH ? "download " : "copy ";
}

const char* memory_word(HostMemory memory) {
  constexpr std::array kWords = {"?", "pageable", "pinned", "managed", "mixed"};
  return kWords.at(static_cast<size_t>(memory));
}

std::string dimensions(const Triple& size) {
  if (size[0] == 0) return "?";
  std::string text = to_string(size[0]);
  if (size[1] > 1 || size[2] > 1) text.append("x").append(to_string(size[1]));
  if (size[2] > 1) text.append("x").append(to_string(size[2]));
  return text;
}

void notify_memory(const char* action, Api api, const event::Call& call, uint64_t address,
                   uint64_t bytes) {
  if (!wants(kNotifyAllocations)) return;
  std::array<char, 24> hex{};
  std::snprintf(hex.data(), hex.size(), "0x%" PRIx64, address);
  const bool is_pinned = call.kind == CallKind::PIN || call.kind == CallKind::UNPIN;
  print_timed(action + api_name(api) + " data  devaddr=" + hex.data() +
                  " bytes=" + (bytes != 0 ? to_string(bytes) : "?") + " " +
                  place(call, live_names(call, 0, false)) +
                  " memory=" + (is_pinned ? "pinned" : "device"),
              call);
}

}  // namespace

void notify_call(Api api, const event::Call& call, uint64_t id, bool was_searched) {
  if (call.kind == CallKind::KERNEL && wants(kNotifyLaunches)) {
    print_timed("launch " + api_name(api) + " kernel  " + place(call, live_names(call, id, false)) +
                    " grid=" + dimensions(call.grid) + " block=" + dimensions(call.block) +
                    " kernel=" + call.kernel.text,
                call);
  }
  if (!wants(kNotifyTransfers) || call.copies.empty()) return;
  LiveNames names = live_names(call, id, was_searched);
  names.variables.resize(call.copies.size(), "?");
  auto variable = names.variables.begin();
  for (const event::Copy& copy : call.copies) {
    const std::string& name = *variable++;
    if (copy.needless) continue;
    print_timed(verb(copy.direction) + api_name(api) + " data  " + place(call, names) +
                    " variable=" + name + " bytes=" + to_string(copy.bytes) + " segments=" +
                    to_string(segments(copy)) + " memory=" + memory_word(copy.host_memory),
                call);
  }
}

void notify_allocation(Api api, const event::Call& call, const event::Memory& memory) {
  notify_memory("alloc  ", api, call, memory.address, memory.bytes);
}

void notify_release(Api api, const event::Call& call, uint64_t address, uint64_t bytes) {
  notify_memory("free   ", api, call, address, bytes);
}

}  // namespace xfertrace
