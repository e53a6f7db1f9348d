#include "tables/waits.h"

#include <utility>

namespace xfertrace::tables {
namespace {

// A call that could have returned early has waited only if it was held at least this long.
constexpr int64_t kUnmistakableWaitNs = 500'000;

constexpr Progress kNoProgress;

// The longest that an idle device takes to start a copy. A pageable upload is first staged, in
// pieces of about a MiB.
int64_t longest_lead(const Copy& copy) {
  constexpr int64_t kLaunchNs = 15'000;
  constexpr int64_t kMostStaged = 1 << 20;
  constexpr int64_t kSlowStagingRate = 3;
  const bool is_staged =
      copy.direction == Direction::HtoD && copy.host_memory == HostMemory::PAGEABLE;
  return kLaunchNs + (is_staged ? std::min(copy.bytes, kMostStaged) / kSlowStagingRate : 0);
}

// A short call that returned before any of its work began cannot have been held by its stream.
bool may_have_waited(const Command& command) {
  const auto began_in_call = [&](const Work& work) {
    return work.untimed == 0 && work.start <= command.call.finish();
  };
  return command.call.duration >= kUnmistakableWaitNs ||
         std::ranges::any_of(command.work, began_in_call);
}

void add_work(Progress& progress, const Command& command, OrNull group) {
  for (const Work& work : command.work) {
    if (work.untimed != 0) continue;
    progress.done = std::max(progress.done, work.finish());
    if (work.kind == WorkKind::MARKER || work.finish() < progress.last.finish) continue;
    const int64_t kernel = work.kernel != 0 ? work.kernel : command.call.kernel;
    progress.last = {work.finish(), work.kind.value, kernel, group};
  }
}

}  // namespace

void Waits::Events::survey(const Command& command) {
  for (const int64_t event : command.awaits) awaited.insert(event);
  const Call& call = command.call;
  if (call.kind == CallKind::SIGNAL && call.event != 0) completions.add({call.event, -call.start});
}

void Waits::add_sets(Progress& progress, Progress WorkSet::* which) const {
  for (const auto& [kind, work] : order_.sets()) {
    if (kind != DependencyKind::kQueue) progress.merge(work->*which);
  }
}

[[gnu::noinline]] Progress Waits::events_before(const Command& command) {
  Progress progress;
  for (const StreamOrder::Event* event : order_.events()) progress.merge(event->progress);
  for (const int64_t event : command.awaits) {
    // A user event is completed after the call that waits for it has begun.
    const Point* const completion = events_.completions.latest(event, -command.call.start);
    if (completion != nullptr && -completion->place <= command.call.finish()) {
      progress.done = std::max(progress.done, -completion->place);
    }
  }
  return progress;
}

void Waits::feed(Stream& stream, const Progress& progress, Progress WorkSet::* which) {
  (stream.work.*which).merge(progress);
  if (stream.feeds != nullptr) (stream.feeds->*which).merge(progress);
}

void Waits::apply(const Effect& effect) {
  if (effect.signal != nullptr) *effect.signal = effect.recorded.value_or(effect.own);
  if (effect.stream == nullptr) return;
  Stream& stream = *effect.stream;
  if (stream.is_out_of_order()) stream.unordered.own.merge(effect.own);
  if (effect.awaited) feed(stream, *effect.awaited, &WorkSet::with_events);
  if (!effect.blocks_stream) return;
  for (const auto which : {&WorkSet::own, &WorkSet::with_events}) {
    (stream.work.*which).skipped_at = (stream.work.*which).skipped_until = INT64_MIN;
    feed(stream, effect.own, which);
  }
}

void Waits::begin(const Command& command) {
  const Call& call = command.call;
  if (std::exchange(now_, call.start) != call.start) {
    for (const Effect& effect : effects_) apply(effect);
    effects_.clear();
  }
  // Without a stream's definition, it is not known whether its work runs in order.
  stream_ = order_.stream() != nullptr && order_.stream()->is_defined ? order_.stream() : nullptr;
  ready_ = {};
  if (call.kind.is_any(CallKind::COPY, CallKind::ORDER) && !command.awaits.empty()) {
    ready_ = events_before(command);
  }
  // A copy that sampling skipped has no device times, so `may_have_waited` cannot rule it out.
  if (call.kind == CallKind::COPY && (command.work.empty() || may_have_waited(command))) {
    add_sets(ready_, &WorkSet::with_events);
  }
  // A blocking call on an out-of-order queue may return only once that has drained, as on PoCL.
  drained_ = stream_ != nullptr && call.blocking != 0 ? &stream_->unordered.own : &kNoProgress;

  may_follow_skipped_ = ready_.skipped_until > call.start;
  if (!may_follow_skipped_) return;
  for (const int64_t stream : {int64_t{0}, call.stream}) {
    const auto wait = last_waits_.find({call.device, stream});
    if (wait != last_waits_.end() && wait->second > ready_.skipped_at) may_follow_skipped_ = false;
  }
}

int64_t Waits::wait_of(const Command& command, const Copy& copy, const Match& match) const {
  const Call& call = command.call;
  const int64_t began = match.start;
  int64_t ready = std::max(ready_.done, call.start);
  // Work that sampling skipped has no known end. If this copy began later than an idle device
  // would have begun it, it is taken to have waited for that work.
  if (may_follow_skipped_ && began - ready > longest_lead(copy)) ready = ready_.skipped_until;
  // The same goes for work from before its window, if nothing within that came before the copy.
  const int64_t window = definitions_.windows.start_before(call.start);
  if (window != 0 && ready_.done < window && began - ready > longest_lead(copy)) ready = began;
  int64_t until = std::min({ready, began, call.finish()});
  const bool drained_in_transfer = drained_->done >= began && drained_->done <= match.finish;
  if (drained_->done <= call.finish() && !drained_in_transfer)
    until = std::max(until, drained_->done);

  const int64_t overlap = std::max<int64_t>(until - call.start, 0);
  // A call that returned before its transfer began was staging or queueing, not waiting.
  const bool was_held =
      began <= call.finish() && (call.blocking != 0 || copy.host_memory == HostMemory::PAGEABLE);
  return was_held || overlap >= kUnmistakableWaitNs ? overlap : 0;
}

Blocker Waits::blocker() const {
  return drained_->last.finish > ready_.last.finish ? drained_->last : ready_.last;
}

void Waits::note_wait(const Command& command) {
  const Call& call = command.call;
  const bool is_wait = call.kind == CallKind::WAIT && command.awaits.empty();
  if (definitions_.has_sampling && call.has_succeeded() && is_wait) {
    last_waits_[{call.device, call.stream}] = call.start;
  }
}

void Waits::end(const Command& command, OrNull group, bool is_skipped) {
  const Call& call = command.call;
  Effect& effect = effects_.emplace_back(stream_);
  Progress& own = effect.own;
  add_work(own, command, group);
  const bool is_timed = own.done != INT64_MIN;
  is_skipped = is_skipped || (call.queues_work() && command.copies.empty() &&
                              command.work.empty() && definitions_.is_sampling(call));
  if (is_skipped) {
    own.skipped_at = call.start;
    own.skipped_until = call.blocking != 0 ? call.finish() : INT64_MAX;
  }
  note_wait(command);

  // An OpenCL event completes with its command, and a CUDA event with what came before it.
  if (StreamOrder::Event* const event = order_.event_of(call)) {
    effect.signal = &event->progress;
    if (call.kind == CallKind::ORDER && !is_timed)
      add_sets(effect.recorded.emplace(), &WorkSet::own);
  }
  if (stream_ == nullptr) return;
  if (call.kind == CallKind::ORDER && !stream_->is_out_of_order()) effect.awaited = ready_;
  effect.blocks_stream = (is_timed || is_skipped) && order_.blocks_stream(call);
}

}  // namespace xfertrace::tables
