#include "tables/step_writer.h"

#include <utility>

#include "tables/overhead.h"

namespace xfertrace::tables {
namespace {

using replay::kNone;

// About how soon queued work begins after the work before it.
constexpr int64_t kUsualLagNs = 1000;
// An idle device starts work, and a wait ends, well within this time. A longer delay has a cause
// that replay does not know, such as another process or work without device times.
constexpr int64_t kLongestLatencyNs = 100'000;
// The recorder measures sleep only in gaps of this length.
constexpr int64_t kLeastSleepNs = 50'000;
// A wait that begins later after a copy has other work before it.
constexpr int64_t kPromptWaitNs = 20'000;
// A callback of the driver's, and the threads that it wakes in turn, take less than this.
constexpr int64_t kLongestWakingNs = 1'000'000;
constexpr size_t kRecentThreads = 8;

int64_t beyond_latency(int64_t delay) {
  return delay > kLongestLatencyNs ? delay - replay::kQueueingNs : 0;
}

// From `earlier`, which is the lowest time if there was nothing to wait for.
int64_t time_since(int64_t earlier, int64_t time) {
  return earlier == INT64_MIN ? INT64_MAX : time - earlier;
}

}  // namespace

int64_t StepWriter::slot_of(int64_t& slot) {
  if (slot == kNone) {
    slot = std::ssize(done_);
    done_.push_back(INT64_MIN);
  }
  return slot;
}

StepWriter::Thread& StepWriter::thread_of(const Call& call) {
  if (std::exchange(thread_id_, call.thread) != call.thread) thread_ = &threads_[call.thread];
  return *thread_;
}

void StepWriter::add_stall(const Call& stall) {
  Thread& thread = thread_of(stall);
  if (thread.slot != kNone && stall.start >= done_[thread.slot]) {
    add_to(thread.stalls, stall.duration);
  }
}

// Threads also wait for each other in ways that no hook sees, as PyTorch's does for its backward
// pass. A thread that slept is taken to have been woken by the last thing to end meanwhile: another
// thread's call, or all work on the devices if that ended just before.
void StepWriter::find_waker(const Call& call, int64_t previous_end) {
  int64_t latest = previous_end;
  const auto consider = [&](int64_t slot) {
    if (slot == step_.thread || done_[slot] <= latest || done_[slot] > call.start) return;
    latest = done_[slot];
    step_.waker = slot;
    step_.since_waker = call.start - latest;
  };
  for (const int64_t slot : recent_threads_) consider(slot);
  // A thread that only looks in now and then keeps its place beside a call that is under way.
  for (const int64_t slot : recent_threads_) {
    if (step_.waker == kNone && slot != step_.thread) consider(slot + 1);
  }
  if (all_work_ == kNone || !definitions_.measures_overhead) return;
  // Work that ends just after another thread's call is that call's own.
  const bool is_apart = step_.waker == kNone || done_[all_work_] > latest + kLongestLatencyNs;
  if (is_apart && time_since(done_[all_work_], call.start) < kLongestWakingNs) consider(all_work_);
}

void StepWriter::describe_gap(const Call& call, Thread& thread) {
  if (thread.slot == kNone) {
    thread.slot = std::ssize(done_);
    done_.resize(done_.size() + 2, INT64_MIN);
  }
  step_.thread = thread.slot;
  const int64_t previous_end = done_[thread.slot];
  const bool is_first = previous_end == INT64_MIN;
  step_.gap = is_first ? 0 : std::max<int64_t>(call.start - previous_end, 0);
  const int64_t hooks = hook_time_of(call, definitions_);
  if (step_.has(replay::kIsKept)) add_to(hooks_ns_, hooks);
  step_.overhead = hooks + std::exchange(thread.stalls, 0);
  step_.asleep = std::clamp<int64_t>(call.asleep, 0, step_.gap);
  // Where sleep was not measured, a thread that makes no calls while others do is taken to sleep.
  const bool may_have_slept = definitions_.measures_overhead
                                  ? 8 * step_.asleep > step_.gap - step_.staging
                                  : step_.gap >= kLeastSleepNs;
  if (is_first || (may_have_slept && step_.gap > 0)) find_waker(call, previous_end);
  if (step_.waker != kNone && !definitions_.measures_overhead) step_.asleep = step_.gap;
  // The process's first call has no gap for the recorder's time to come out of.
  if (is_first && step_.waker == kNone) step_.overhead = 0;
  done_[thread.slot + 1] = call.start;

  if (!recent_threads_.empty() && recent_threads_.front() == thread.slot) return;
  std::erase(recent_threads_, thread.slot);
  recent_threads_.insert(recent_threads_.begin(), thread.slot);
  if (recent_threads_.size() > kRecentThreads) recent_threads_.pop_back();
}

void StepWriter::describe_copy(const Command& command, const CopyRow& row) {
  using namespace replay;
  const Copy& copy = row.copy;
  const auto add = [this](Trait trait, bool has) { step_.traits |= has ? int64_t{trait} : 0; };
  for (const Copy& each : command.copies) add_to(step_.bytes, each.bytes);
  step_.group = row.group != kNull ? row.group & UINT32_MAX : kNone;
  step_.staging = or_zero(row.staged.staging_ns);
  add(kIsLarge, copy.bytes >= kLargeCopyBytes);
  add(kIsPageable, copy.host_memory == HostMemory::PAGEABLE);
  add(kIsStaged, row.staged.staging != kNull);
  add(kIsConverted, row.staged.staging == static_cast<int64_t>(StagingKind::CONVERTED));
  add(kHasRows, copy.height * copy.depth > 1);
  add(kContinues, row.transfer.continues != 0);
  add(kCanJoin, row.transfer.can_join != 0);
  add(kMayStride, row.transfer.may_stride != 0);
  add(kIsDownload, copy.is_download());
  add(kIsAsynchronous, row.call.blocking == 0);
}

int64_t StepWriter::await(int64_t& slot) {
  words_.push_back(slot_of(slot));
  ++step_.awaited_count;
  return done_[slot];
}

// Returns when all that the call depends on was done.
int64_t StepWriter::await_dependencies() {
  int64_t ready = INT64_MIN;
  for (const auto& [kind, work] : order_.sets()) {
    ready = std::max(ready, await(work->slot));
    if (kind == DependencyKind::kLegacy) step_.legacy = work->slot;
  }
  for (StreamOrder::Event* event : order_.events()) ready = std::max(ready, await(event->slot));
  return ready;
}

void StepWriter::describe_wait(const Call& call, int64_t ready) {
  step_.traits |= replay::kHoldsThread;
  const int64_t since_ready = time_since(ready, call.finish());
  if (ready > call.start) {
    step_.host = std::min(call.duration, replay::kIdleWaitNs);
    step_.tail = since_ready;
  } else {
    step_.tail = std::min({since_ready, call.duration, replay::kQueueingNs});
  }
  if (call.kind == CallKind::WAIT) {
    step_.unexplained = beyond_latency(std::min(since_ready, call.duration));
  }
}

// CUDA waits for the whole device before it frees or unpins memory, unless that is in stream order.
void StepWriter::describe_release(const Call& call) {
  const Definitions::Device* const device = definitions_.device_of(call);
  if (device == nullptr || !device->is_cuda || call.stream != 0) return;
  const int64_t ready = await(order_.work_of(call.device).slot);
  if (ready > call.finish()) return;
  describe_wait(call, ready);
  step_.host = step_.tail = call.finish() - std::max(ready, call.start);
}

bool StepWriter::is_held(const Command& command, const CopyRow& row, int64_t ready) const {
  const Call& call = command.call;
  const Copy& copy = row.copy;
  if (ready > call.finish() || command.is_graph()) return false;
  const Definitions::Device* const device = definitions_.device_of(call);
  if (device != nullptr && !device->is_cuda) {
    // OpenCL may queue a copy of any memory, and the device's times tell whether it did.
    return call.blocking != 0 ||
           (row.device_finish != kNull && row.device_finish <= call.finish() &&
            copy.bytes >= kLargeCopyBytes);
  }
  if (copy.direction.is_any(Direction::DtoD, Direction::PtoP)) return false;
  // CUDA puts a small upload of pageable memory into its queue, data and all.
  const bool is_pageable = copy.host_memory == HostMemory::PAGEABLE;
  if (is_pageable && !copy.is_download() && copy.bytes <= kLargeCopyBytes) {
    return ready > call.start + kPromptWaitNs;
  }
  return call.blocking != 0 || is_pageable;
}

// Kernels with fewer blocks than the device has processors leave room for others.
int64_t StepWriter::engine_of(const Command& command, const CopyRow* row) {
  const Call& call = command.call;
  const bool is_transfer = step_.bytes > 0;
  if (!is_transfer && (call.kind != CallKind::KERNEL || command.work.empty())) return kNone;
  if (!is_transfer) {
    const Definitions::Device* const device = definitions_.device_of(call);
    const int64_t blocks = command.work[0].blocks;
    if (device != nullptr && blocks > 0 && blocks < device->processors) return kNone;
  }
  const std::pair key{definitions_.link_of(call.device),
                      is_transfer ? row->copy.direction.value : 0};
  const auto [known, is_new] = engine_numbers_.try_emplace(key, std::ssize(engines_));
  if (is_new) engines_.emplace_back();
  return known->second;
}

// Returns when the work could begin, which is later than `ready` if its engine was busy.
int64_t StepWriter::take_turn(const Call& call, CopyRow* row, Span work, int64_t ready) {
  if (step_.engine == kNone) return ready;
  replay::Engine& engine = engines_[step_.engine];
  const int64_t earliest = std::max(ready, call.start);
  const replay::Engine::Turn* const before = engine.turn_before(earliest, step_.duration);
  if (before != nullptr && before->finish > work.start) {
    step_.traits |= replay::kSharesEngine;
    return ready;
  }
  if (before != nullptr) ready = before->finish;
  if (before != nullptr && step_.bytes > 0) {
    row->transfer.queued_ns = ready - earliest;
    row->transfer.queued_behind = before->owner;
  }
  engine.add({work.start, work.finish, row != nullptr ? row->group : kNull});
  return ready;
}

// A copy in a sampled run can wait for kernels that were not timed, and that replay so knows
// nothing of. That wait is moved to the gap before the call, where no edit of the copy can take it
// away.
void StepWriter::keep_unseen_wait(const Call& call, const CopyRow& row, bool is_timed) {
  if (!definitions_.is_sampling(call)) return;
  int64_t& held = is_timed ? step_.lead : step_.duration;
  const int64_t wait = std::min({or_zero(row.wait_ns), held, step_.host});
  if (wait <= 0) return;
  held -= wait;
  step_.host -= wait;
  step_.gap += wait;
}

void StepWriter::describe_work(const Command& command, CopyRow* row) {
  const Call& call = command.call;
  int64_t ready = await_dependencies();
  const bool holds_thread = row != nullptr && is_held(command, *row, ready);
  Span work{INT64_MAX, INT64_MIN};
  for (const Work& piece : command.work) {
    if (piece.untimed != 0) continue;
    work = {std::min(work.start, piece.start), std::max(work.finish, piece.finish())};
  }
  const bool is_timed = work.finish != INT64_MIN;
  if (!is_timed) {
    const int64_t start = std::max(ready, call.start);
    const int64_t on_device =
        row != nullptr ? std::max<int64_t>(row->time_ns - row->host_ns, 0) : 0;
    work = {start, holds_thread ? call.finish() : start + on_device};
  }
  step_.traits |= replay::kHasWork;
  step_.duration = work.finish - work.start;
  step_.engine = is_timed ? engine_of(command, row) : kNone;
  ready = take_turn(call, row, work, ready);

  // The run shows one of the two delays. The other is a usual one, as far as the run allows.
  const int64_t usual_lead = std::min(call.duration, 2 * replay::kQueueingNs);
  const bool was_queued = ready > call.start + std::min(usual_lead, work.start - call.start);
  step_.lead = work.start - call.start;
  step_.lag = time_since(ready, work.start);
  if (was_queued) {
    step_.lead = std::min(step_.lead, usual_lead);
  } else {
    step_.lag = std::min(step_.lag, is_timed ? kUsualLagNs : 0);
  }
  if (holds_thread) {
    step_.traits |= replay::kHoldsThread;
    step_.tail = call.finish() - work.finish;
    step_.host = std::max<int64_t>(step_.lead + step_.duration + step_.tail, 0);
  } else {
    step_.unexplained = beyond_latency(work.start - std::max(ready, call.finish()));
  }
  if (holds_thread && !was_queued) keep_unseen_wait(call, *row, is_timed);
  const int64_t queueing = holds_thread ? step_.lead : call.duration;
  step_.timing = timing_cost_of(command, std::max<int64_t>(queueing, 0), definitions_);
  if (step_.has(replay::kIsKept)) {
    add_to(call.kind == CallKind::COPY ? copy_timing_ns_ : other_timing_ns_, step_.timing);
  }

  const auto join = [&](int64_t& slot) {
    words_.push_back(slot_of(slot));
    ++step_.joined_count;
    done_[slot] = std::max(done_[slot], work.finish);
  };
  order_.visit_joined(call, [&](WorkSet& set, OrNull /*chain*/) { join(set.slot); });
  if (StreamOrder::Event* const event = order_.event_of(call)) join(event->slot);
  if (is_timed) join(all_work_);
}

void StepWriter::add(const Command& command, CopyRow* row, bool is_kept, bool is_joined_wait) {
  using enum pb::Call::Kind;
  const Call& call = command.call;
  Thread& thread = thread_of(call);
  // A callback's call is inside another, whose time has it already.
  if (thread.slot != kNone && call.finish() < done_[thread.slot] && command.work.empty()) return;
  step_ = {.group = kNone,
           .stack = call.stack,
           .traits = is_kept ? int64_t{replay::kIsKept} : 0,
           .start = call.start,
           .waker = kNone,
           .host = call.duration,
           .engine = kNone,
           .legacy = kNone};
  words_.resize(kWordsIn<Step>);
  const bool is_transfer = row != nullptr && row->is_transfer != 0 && !command.is_graph();
  if (is_transfer) describe_copy(command, *row);
  describe_gap(call, thread);

  const bool is_prompt = step_.gap - step_.overhead < kPromptWaitNs;
  if (!call.has_succeeded()) {
    // It has queued nothing, and is not known to have waited for anything.
  } else if (call.kind == WAIT) {
    describe_wait(call, await_dependencies());
    const bool is_for_copy = command.awaits.empty()
                                 ? call.stream == thread.stream || call.stream == 0
                                 : command.awaits.size() == 1 && command.awaits[0] == thread.event;
    if (is_joined_wait || (thread.has_copied && is_for_copy && is_prompt)) {
      step_.traits |= replay::kAwaitsCopy;
    }
  } else if (call.queues_work() || call.kind == ORDER) {
    describe_work(command, row);
  } else if (call.kind.is_any(FREE, UNPIN)) {
    describe_release(call);
  }
  thread.launches += call.kind.is_any(KERNEL, GRAPH) ? 1 : 0;
  thread.work += call.queues_work() ? 1 : 0;
  if (call.kind == ORDER) step_.traits |= replay::kIsMarker;
  // A wait for an event that is recorded just after a copy is a wait for that copy.
  thread.has_copied = is_transfer || (thread.has_copied && call.kind == ORDER &&
                                      call.stream == thread.stream && is_prompt);
  thread.stream = call.stream;
  thread.event = call.event;
  done_[thread.slot] = std::max(done_[thread.slot], call.finish());
  std::ranges::copy(words_of(step_), words_.begin());
  file_.add(words_);
}

int64_t StepWriter::pacing_thread() const {
  const auto main = threads_.find(definitions_.main_thread());
  if (main != threads_.end() && main->second.launches > 0) return main->second.slot;
  const auto busiest = std::ranges::max_element(threads_, {}, [](const auto& thread) {
    return std::pair(thread.second.work, -thread.first);
  });
  return busiest != threads_.end() ? busiest->second.slot : kNone;
}

void StepWriter::finish(ProcessRow& stats) {
  stats.steps = {.steps_from = first_byte_,
                 .steps_until = file_.end_block(),
                 .slots = std::ssize(done_),
                 .engines = std::ssize(engines_),
                 .pacing_thread = pacing_thread()};
  stats.hooks_ns = hooks_ns_;
  stats.copy_timing_ns = copy_timing_ns_;
  stats.other_timing_ns = other_timing_ns_;
}

}  // namespace xfertrace::tables
