#include "tables/awaited_copies.h"

#include <utility>

namespace xfertrace::tables {
namespace {

// After a longer pause, the library has done other work while the copy went on. This leaves room
// for the recorder to define the wait's stack.
constexpr int64_t kLongestGapNs = 2'000'000;

}  // namespace

void AwaitedCopies::survey(const Command& command) {
  const Call& call = command.call;
  if (call.is_stall != 0) return;
  LastCopy& last = last_copies_[call.thread];
  const LastCopy copy = std::exchange(last, {});
  if (!call.has_succeeded()) return;
  if (call.kind == CallKind::COPY && call.blocking == 0 && command.copies.size() == 1 &&
      command.copies[0].direction.is_any(Direction::HtoD, Direction::DtoH)) {
    last = {call.id, call.finish(), call.stream, call.event, definitions_.place_of(call.stack)};
  }
  if (call.kind != CallKind::WAIT || copy.place == 0 ||
      copy.place != definitions_.place_of(call.stack))
    return;
  const bool awaits_it = command.awaits.empty()
                             ? call.stream == copy.stream
                             : command.awaits.size() == 1 && command.awaits[0] == copy.event;
  if (!awaits_it || call.start < copy.finish || call.start - copy.finish > kLongestGapNs) return;
  for (const int64_t id : {copy.id, call.id}) pairs_.add({0, id, {call.start, call.finish()}});
  has_pairs_ = true;
}

[[gnu::noinline]] Command AwaitedCopies::look_up(const Command& command) {
  const Call& call = command.call;
  const bool may_be_paired = call.is_stall == 0 && call.kind.is_any(CallKind::COPY, CallKind::WAIT);
  const Point* const pair = may_be_paired ? pairs_.exactly(0, call.id) : nullptr;
  is_joined_wait_ = pair != nullptr && call.kind == CallKind::WAIT;
  if (pair == nullptr || is_joined_wait_) return command;
  const auto [wait_start, wait_finish] = pair->values;
  gap_ = {call.finish(), wait_start};
  call_ = call;
  call_.blocking = 1;
  call_.duration = wait_finish - call.start;
  return {call_, command.copies, command.awaits, command.work};
}

}  // namespace xfertrace::tables
