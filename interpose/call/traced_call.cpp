#include "call/traced_call.h"

#include <sys/resource.h>

#include "base/own_time.h"
#include "base/sleep_meter.h"
#include "call/notify.h"
#include "directives/directives.h"
#include "evidence/content_hash.h"
#include "evidence/host_releases.h"
#include "evidence/link.h"
#include "evidence/settled_copies.h"
#include "record/carried.h"
#include "record/flusher.h"
#include "record/labels.h"
#include "record/limits.h"
#include "record/ranges.h"
#include "record/settings.h"
#include "record/window.h"
#include "record/window_control.h"
#include "record/writer.h"

namespace xfertrace {
namespace {

// Below this, the system calls that count faults would be a large part of the copy's time.
constexpr uint64_t kCountUsageFrom = uint64_t{64} << 10U;

// Less overhead is left for a later call's record, which keeps the trace small.
constexpr uint64_t kLeastOverhead = 4 * kMicrosecond;

uint64_t copied_bytes(const event::Call& call) {
  uint64_t bytes = 0;
  for (const event::Copy& copy : call.copies) bytes += copy.bytes;
  return bytes;
}

bool is_large_copy(const event::Call& call) {
  return call.kind == CallKind::COPY && copied_bytes(call) >= kCountUsageFrom;
}

event::Usage usage_since(const event::Usage& before) {
  rusage usage{};
  if (getrusage(RUSAGE_THREAD, &usage) != 0) return {};
  return {true, static_cast<uint64_t>(usage.ru_minflt) - before.minor_faults,
          static_cast<uint64_t>(usage.ru_majflt) - before.major_faults,
          static_cast<uint64_t>(usage.ru_nvcsw) - before.voluntary_switches,
          static_cast<uint64_t>(usage.ru_nivcsw) - before.involuntary_switches};
}

event::Usage usage_before() {
  event::Usage usage = usage_since({});
  usage.processor_time = read_clock(CLOCK_THREAD_CPUTIME_ID);
  return usage;
}

event::Usage usage_during(uint64_t duration, const event::Usage& before) {
  event::Usage usage = usage_since(before);
  // Reading the thread's CPU clock takes a system call. It is not needed for a thread that was
  // never switched out, as that ran for the whole duration.
  const bool was_switched = usage.voluntary_switches + usage.involuntary_switches > 0;
  usage.processor_time =
      was_switched ? read_clock(CLOCK_THREAD_CPUTIME_ID) - before.processor_time : duration;
  return usage;
}

// What the thread did before a window is no part of its first call there.
thread_local constinit GapDetector timers_gap;

void count_lost_call() { ProcessLocal<TraceFile>::get().count_lost_call(); }

}  // namespace

TracedCall::TracedCall(Invocation& invocation, const event::Call& call)
    : invocation_(invocation), call_(call), host_work_(call.kind) {
  // This comes first, as a process's first name makes its trace.
  call_.function = invocation.hook().name_id();
  attend_to_windows();
  is_recorded_ = is_window_open();
  if (!is_recorded_) [[unlikely]] {
    prepare_to_carry();
    return;
  }
  if (timers_gap.has_missed_calls()) [[unlikely]] {
    timers_gap.reset();
    own_time.exchange(0);
    sleep_meter = {};
  }
  call_.thread = thread_id();
  call_.range = current_range();
  record_reached_limits();
  // Calls that only order work get no stack. Frameworks record events by the thousand, and no
  // report needs their source location.
  if (call.kind != CallKind::ORDER) provenance_.find(call_);
  call_.time = now();
  id_ = Writer::of_this_thread().write_call(call_);
  if (id_ == 0) count_lost_call();
  provenance_.record(id_);
  // Wake the flusher now, because this call may never return, and a buffered file does not have its
  // record yet.
  Flusher::get().notice_call();
}

// Memory can be named by the stack that allocated it, so that is needed even outside a window.
void TracedCall::prepare_to_carry() {
  const bool creates = !call_.copies.empty() && call_.copies[0].cause == pb::Copy::Cause::CREATE;
  if (creates) call_.kind = CallKind::ALLOCATE;
  call_.copies = {};
  if (call_.kind == CallKind::ALLOCATE || call_.kind == CallKind::PIN) provenance_.find(call_);
  call_.time = now();
}

DeviceTiming TracedCall::choose_timing() {
  if (!is_recorded_) return DeviceTiming::kNone;
  if (settings().timing != Timing::SAMPLED || is_sampled(invocation_.hook().api(), call_.time)) {
    return DeviceTiming::kAll;
  }
  if (call_.copies.empty()) return DeviceTiming::kNone;
  // Maps, migrations and other implicit copies are always timed, since only the device time shows
  // whether a map moved any data.
  const bool is_needed = call_.copies[0].cause != pb::Copy::Cause::REQUEST ||
                         copied_bytes(call_) >= kAlwaysTimedFrom ||
                         provenance_.stack().take_initial_sample();
  return is_needed ? DeviceTiming::kThisCall : DeviceTiming::kNone;
}

intptr_t TracedCall::run() {
  if (!is_recorded_) [[unlikely]] {
    const intptr_t result = invocation_.forward();
    end_ = now();
    return result;
  }
  if (settings().hashes) [[unlikely]] {
    if (const auto host = host_side_of(call_); host && host->is_upload())
      hash_ = content_hash(*host);
  }
  if (is_large_copy(call_)) usage_ = usage_before();
  start_ = now();
  if (sleep_meter.ends_long_gap(start_)) {
    asleep_ = sleep_meter.measure(start_);
    start_ = now();
  }
  own_time.stop(start_);
  const uint64_t owed = own_time.exchange(0);
  if (owed >= kLeastOverhead) overhead_ = owed;
  const intptr_t result = invocation_.forward();
  end_ = now();
  // This drops what callbacks have added during the real function, as that is in its duration.
  own_time.exchange(owed - overhead_);
  own_time.start(end_);
  if (usage_.counted) usage_ = usage_during(end_ - start_, usage_);
  sleep_meter.note_call(start_, end_);
  return result;
}

void TracedCall::add_evidence(event::Return& result) {
  const std::optional<HostSide> host = host_side_of(call_);
  if (!host) return;
  if (usage_.counted) {
    sample_link(call_.device.id, end_);
    result.host_node_plus_one =
        host_node_plus_one(call_.device.id, host->side.address + host->extent() / 2);
  }
  const bool is_done = !host->is_used_after_return(call_, invocation_.hook().api());
  result.hash = settings().hashes && is_done && !host->is_upload() ? content_hash(*host) : hash_;
}

void TracedCall::finish(event::Return result) {
  if (!is_recorded_) [[unlikely]] {
    return host_work_.prepare_for_window();
  }
  result.call = id_;
  result.duration = end_ - start_;
  if (start_ - call_.time >= kMicrosecond) result.delay = start_ - call_.time;
  result.usage = usage_;
  result.overhead = overhead_;
  result.asleep = asleep_;
  if (result.result == 0 && (usage_.counted || settings().hashes)) add_evidence(result);
  if (id_ != 0 && !Writer::of_this_thread().write(result)) count_lost_call();
  if (result.result == 0 && id_ != 0 && !provenance_.was_requested_earlier()) {
    host_work_.follow(call_, id_);
  }
  if (result.result == 0 && id_ != 0 && settings().compares) {
    compare_settled_copies(call_, result, invocation_.hook().api());
  }
  if (result.result == 0 && is_checking) watch_pending_copies(call_, id_, invocation_.hook().api());
  if (settings().notify != 0 && result.result == 0) {
    notify_call(invocation_.hook().api(), call_, id_, provenance_.was_searched());
  }
}

TracedCall::~TracedCall() { Flusher::get().notice_call(); }

uint64_t TracedCall::note(event::Memory memory) {
  if (memory.id == 0) memory.id = next_id<event::Memory>();
  memory.call = id_;
  if (is_recorded_) {
    record_memory(memory);
  } else {
    carry_memory(memory, call_);
  }
  return memory.id;
}

uint64_t TracedCall::define(const event::Memory& memory) {
  const uint64_t id = note(memory);
  if (memory.kind == MemoryKind::DEVICE) directives::note_allocation(memory.address, memory.bytes);
  if (is_recorded_ && memory.parent == 0)
    notify_allocation(invocation_.hook().api(), call_, memory);
  return id;
}

void TracedCall::release(uint64_t memory, uint64_t address, uint64_t bytes, bool is_handle) {
  forget_labels(address, is_handle ? 1 : bytes);
  record_release({memory, end_}, address);
  if (is_recorded_) notify_release(invocation_.hook().api(), call_, address, bytes);
}

}  // namespace xfertrace
