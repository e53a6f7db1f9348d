#include "tables/threads.h"

#include <utility>

namespace xfertrace::tables {
namespace {

bool writes_otherwise(const Command& command) {
  if (command.call.kind.is_any(CallKind::FILL, CallKind::TEARDOWN)) return true;
  for (const Copy& copy : command.copies) {
    if (copy.direction.is_any(Direction::DtoD, Direction::PtoP) || copy.cause != Cause::REQUEST) {
      return command.call.has_succeeded();
    }
  }
  return false;
}

}  // namespace

void Threads::begin(const Command& command) {
  const Call& call = command.call;
  if (call.has_returned == 0) return;
  if (std::exchange(thread_id_, call.thread) != call.thread) thread_ = &threads_[call.thread];
  Thread& thread = *thread_;
  thread.has_called = true;
  const bool is_first = thread.busy_until == INT64_MAX;
  thread.app_time +=
      is_first ? 0 : std::max<int64_t>(call.start - thread.busy_until - call.overhead, 0);
  thread.busy_until = is_first ? call.finish() : std::max(thread.busy_until, call.finish());
  if (call.kind.is_any(CallKind::KERNEL, CallKind::GRAPH)) ++launches_;
  if (writes_otherwise(command)) ++other_writes_;
}

void Threads::describe(ThreadClock& clock) {
  Thread& thread = *thread_;
  clock = {.app_time = thread.app_time,
           .launches = launches_,
           .other_writes = other_writes_,
           .begins_call = std::exchange(thread.has_called, false)};
}

}  // namespace xfertrace::tables
