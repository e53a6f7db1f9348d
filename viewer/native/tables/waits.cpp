#include "tables/waits.h"

#include <utility>

namespace xfertrace::tables {
namespace {

using Order = pb::Stream::Order;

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

// Any other copy call cannot have been held by its stream.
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

void Progress::merge(const Progress& other) {
  done = std::max(done, other.done);
  if (other.last.finish > last.finish) last = other.last;
  skipped_at = std::max(skipped_at, other.skipped_at);
  skipped_until = std::max(skipped_until, other.skipped_until);
}

void Waits::Events::survey(const Command& command) {
  for (const int64_t event : command.awaits) awaited.insert(event);
  const Call& call = command.call;
  if (call.kind == CallKind::SIGNAL && call.event != 0) completions.add({call.event, -call.start});
}

Waits::Waits(const Definitions& definitions, Events& events)
    : definitions_(definitions), events_(events) {
  for (const auto& [id, defined] : definitions.streams) {
    Stream& stream = streams_[id];
    stream.is_out_of_order = defined.order == Order::OUT_OF_ORDER;
    if (!defined.order.is_any(Order::LEGACY, Order::BLOCKING)) continue;
    const size_t own = defined.order == Order::LEGACY ? 1 : 0;
    stream.feeds = &shared_lanes_[defined.device][own];
    stream.follows = &shared_lanes_[defined.device][1 - own];
  }
}

void Waits::add_lanes(Progress& progress, Progress Lane::* which) const {
  if (stream_ == nullptr) return;
  progress.merge(stream_->lane.*which);
  if (stream_->follows != nullptr) progress.merge(stream_->follows->*which);
}

[[gnu::noinline]] Progress Waits::events_before(const Command& command) {
  Progress progress;
  for (const int64_t event : command.awaits) {
    if (const auto signal = signals_.find(event); signal != signals_.end()) {
      progress.merge(signal->second);
    }
    // A user event is completed after the call that waits for it has begun.
    const Point* const completion = events_.completions.latest(event, -command.call.start);
    if (completion != nullptr && -completion->place <= command.call.finish()) {
      progress.done = std::max(progress.done, -completion->place);
    }
  }
  return progress;
}

void Waits::feed(Stream& stream, const Progress& progress, Progress Lane::* which) {
  (stream.lane.*which).merge(progress);
  if (stream.feeds != nullptr) (stream.feeds->*which).merge(progress);
}

void Waits::apply(const Ended& ended) {
  if (ended.signal != nullptr) *ended.signal = ended.recorded.value_or(ended.own);
  if (ended.stream == nullptr) return;
  Stream& stream = *ended.stream;
  if (stream.is_out_of_order) stream.unordered.merge(ended.own);
  if (ended.awaited) feed(stream, *ended.awaited, &Lane::with_events);
  if (!ended.joins_lane) return;
  for (const auto which : {&Lane::own, &Lane::with_events}) {
    (stream.lane.*which).skipped_at = (stream.lane.*which).skipped_until = INT64_MIN;
    feed(stream, ended.own, which);
  }
}

void Waits::begin(const Command& command) {
  const Call& call = command.call;
  if (std::exchange(now_, call.start) != call.start) {
    for (const Ended& ended : ended_) apply(ended);
    ended_.clear();
  }
  if (std::exchange(stream_id_, call.stream) != call.stream) {
    const auto found = streams_.find(call.stream);
    stream_ = found == streams_.end() ? nullptr : &found->second;
  }
  ready_ = {};
  if (call.kind.is_any(CallKind::COPY, CallKind::ORDER) && !command.awaits.empty()) {
    ready_ = events_before(command);
  }
  // A copy that sampling skipped has no times to tell by.
  if (call.kind == CallKind::COPY && (command.work.empty() || may_have_waited(command))) {
    add_lanes(ready_, &Lane::with_events);
  }
  // A blocking call on an out-of-order queue may return only once that has drained, as on PoCL.
  drained_ = stream_ != nullptr && call.blocking != 0 ? &stream_->unordered : &kNoProgress;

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
  // Nothing says when a skipped copy ended, except that this one began late.
  if (may_follow_skipped_ && began - ready > longest_lead(copy)) ready = ready_.skipped_until;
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
  Ended& ended = ended_.emplace_back(stream_);
  Progress& own = ended.own;
  add_work(own, command, group);
  const bool is_timed = own.done != INT64_MIN;
  if (is_skipped) {
    own.skipped_at = call.start;
    own.skipped_until = call.blocking != 0 ? call.finish() : INT64_MAX;
  }
  note_wait(command);

  // An OpenCL event completes with its command, and a CUDA event with what came before it.
  if (call.event != 0 && call.kind != CallKind::EVENT && events_.awaited.contains(call.event)) {
    ended.signal = &signals_[call.event];
    if (call.kind == CallKind::ORDER && !is_timed) add_lanes(ended.recorded.emplace(), &Lane::own);
  }
  if (stream_ == nullptr) return;
  if (call.kind == CallKind::ORDER && !stream_->is_out_of_order) ended.awaited = ready_;
  ended.joins_lane =
      (is_timed || is_skipped) &&
      (!stream_->is_out_of_order || definitions_.barrier_names.contains(call.function));
}

}  // namespace xfertrace::tables
