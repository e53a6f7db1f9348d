#include "opencl/pending.h"

#include <algorithm>
#include <cstdlib>

#include "base/call_context.h"
#include "base/hash.h"
#include "opencl/driver.h"
#include "opencl/errors.h"
#include "record/flusher.h"
#include "record/writer.h"

namespace xfertrace::opencl {
namespace {

// The queues that may have pending commands.
struct BusyQueues {
  std::mutex mutex;
  std::vector<PendingCommands*> queues;
  bool collects_at_exit = false;
};

void list_as_busy(PendingCommands* queue) {
  BusyQueues& busy = ProcessLocal<BusyQueues>::get();
  const std::lock_guard lock(busy.mutex);
  busy.queues.push_back(queue);
  if (std::exchange(busy.collects_at_exit, true)) return;
  // Registered after the driver's own handlers, so it runs while the driver still works.
  std::atexit([] {
    Flusher::get().stop();
    if (is_inside_hook()) return;
    const InsideRecorder inside;
    PendingCommands::collect_all();
  });
  Flusher::get().add(Flusher::Source::kPendingCommands, [] {
    PendingCommands::collect_all();
    BusyQueues& still = ProcessLocal<BusyQueues>::get();
    const std::lock_guard still_lock(still.mutex);
    return !still.queues.empty();
  });
}

cl_ulong time_of(const PendingCommand& command, cl_uint name) {
  return query<cl_ulong>(driver::profiling_info, command.event, name);
}

// Converts a command's times to the trace's clock. With NVIDIA's driver, each query costs more than
// all the rest of recording. So the queueing time, which calibrates the clock, is read for only one
// command in eight, and whenever the known offset would give an impossible start.
void add_times(const PendingCommand& command, cl_ulong end, event::DeviceWork& work) {
  constexpr uint64_t kCalibrateEvery = 8;
  const cl_ulong start = time_of(command, CL_PROFILING_COMMAND_START);
  if (start == 0 || end < start) return;
  const uint64_t seen = now();
  const auto offset = command.clock->offset();  // 0 until the first calibration
  const uint64_t guess = start + offset;
  const bool fits = offset != 0 && guess >= command.call_start && guess <= seen - (end - start);
  if (fits && mix(1, command.call) % kCalibrateEvery != 0) {
    work.start = guess;
  } else {
    const uint64_t first = std::min(time_of(command, CL_PROFILING_COMMAND_QUEUED), start);
    if (first == 0) return;
    const uint64_t latest_first = std::min(command.call_end, seen - (end - first));
    work.start =
        start + command.clock->offset_within(command.call_start - first, latest_first - first);
  }
  work.duration = end - start;
}

bool record_if_finished(const PendingCommand& command) {
  // A copy that has an end time is taken to be complete, which saves the query for its status.
  // Other commands are always asked for theirs, because a kernel's failure must not be missed.
  const bool is_copy = command.kind == pb::DeviceWork::Kind::COPY;
  cl_ulong end = is_copy ? time_of(command, CL_PROFILING_COMMAND_END) : 0;
  const cl_int status = end != 0 ? CL_COMPLETE
                                 : query<cl_int>(driver::event_info, command.event,
                                                 CL_EVENT_COMMAND_EXECUTION_STATUS);
  if (status > CL_COMPLETE) return false;
  if (status == CL_COMPLETE && end == 0) end = time_of(command, CL_PROFILING_COMMAND_END);
  event::DeviceWork work{.kind = command.kind,
                         .correlation = command.call,
                         .direction = command.direction,
                         .result = status,
                         .error = error_name(status)};
  if (status == CL_COMPLETE) add_times(command, end, work);
  emit(work);
  driver::release_event(command.event);
  return true;
}

}  // namespace

void PendingCommands::add(const PendingCommand& command) {
  std::unique_lock lock(mutex_);
  commands_.push_back(command);
  const bool is_due = commands_.size() >= collect_at_;
  const bool was_listed = std::exchange(is_listed_, true);
  lock.unlock();
  if (!was_listed) list_as_busy(this);
  if (is_due) collect(SIZE_MAX);
}

// No lock is held across a driver call, which may run a callback of the program's.
void PendingCommands::collect(size_t most_unfinished) {
  std::vector<PendingCommand> taken;
  std::unique_lock lock(mutex_);
  taken.swap(commands_);
  lock.unlock();

  auto kept = taken.begin();
  auto next = taken.begin();
  for (; next != taken.end(); ++next) {
    if (record_if_finished(*next)) continue;
    if (next->is_in_order || most_unfinished-- == 0) break;
    *kept++ = *next;
  }
  taken.erase(kept, next);

  lock.lock();
  taken.insert(taken.end(), commands_.begin(), commands_.end());
  commands_.swap(taken);
  const size_t doubled = std::max(kCollectEvery, 2 * commands_.size());
  collect_at_ = commands_.size() >= collect_at_ ? doubled : std::min(collect_at_, doubled);
  const bool needs_listing = !commands_.empty() && !std::exchange(is_listed_, true);
  lock.unlock();
  if (needs_listing) list_as_busy(this);
}

void PendingCommands::collect_all() {
  BusyQueues& busy = ProcessLocal<BusyQueues>::get();
  std::vector<PendingCommands*> queues;
  {
    const std::lock_guard lock(busy.mutex);
    queues.swap(busy.queues);
  }
  for (PendingCommands* queue : queues) {
    {
      const std::lock_guard lock(queue->mutex_);
      queue->is_listed_ = false;
    }
    queue->collect();
  }
}

bool PendingCommands::holds(cl_event event) {
  const std::lock_guard lock(mutex_);
  return std::any_of(commands_.begin(), commands_.end(),
                     [event](const PendingCommand& command) { return command.event == event; });
}

}  // namespace xfertrace::opencl
