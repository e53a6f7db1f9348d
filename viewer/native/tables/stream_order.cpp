#include "tables/stream_order.h"

#include <utility>

namespace xfertrace::tables {
namespace {

using Order = pb::Stream::Order;

bool waits_for_events_only(const Command& command) {
  return command.call.kind == CallKind::WAIT && !command.awaits.empty();
}

// Such a call has queued nothing, and is not known to have waited for anything.
bool was_refused(const Call& call) { return call.result != 0 && call.failed_later == 0; }

}  // namespace

void Progress::merge(const Progress& other) {
  done = std::max(done, other.done);
  if (other.last.finish > last.finish) last = other.last;
  skipped_at = std::max(skipped_at, other.skipped_at);
  skipped_until = std::max(skipped_until, other.skipped_until);
}

StreamOrder::StreamOrder(const Definitions& definitions, const std::unordered_set<int64_t>& awaited)
    : definitions_(definitions), awaited_(awaited) {
  for (const auto& [id, defined] : definitions.streams) {
    Stream& stream = streams_[id] = {.is_defined = true, .order = defined.order};
    if (!defined.order.is_any(Order::LEGACY, Order::BLOCKING)) continue;
    stream.feeds = &devices_[defined.device].blocking;
    stream.follows = &devices_[defined.device].legacy;
    if (defined.order == Order::LEGACY) std::swap(stream.feeds, stream.follows);
  }
}

void StreamOrder::begin(const Command& command) {
  using enum DependencyKind;
  const Call& call = command.call;
  stream_ = call.stream == 0 ? nullptr : &streams_[call.stream];
  sets_.clear();
  awaited_events_.clear();
  for (const int64_t event : command.awaits) {
    if (const auto found = events_.find(event); found != events_.end()) {
      awaited_events_.push_back(&found->second);
    }
  }
  if (waits_for_events_only(command)) return;
  const bool is_wait = call.kind == CallKind::WAIT;
  if (stream_ == nullptr) {
    if (is_wait) sets_.push_back({kDevice, &devices_[call.device].all});
    return;
  }
  sets_.push_back({stream_->is_out_of_order() ? kBarrier : kStream, &stream_->work});
  // A wait for a blocking stream queues nothing there, and so does not follow the legacy stream.
  if (stream_->follows != nullptr && (!is_wait || stream_->order == Order::LEGACY)) {
    sets_.push_back({kLegacy, stream_->follows});
  }
  const bool covers_queue = is_wait || (call.kind == CallKind::ORDER && command.awaits.empty());
  if (stream_->is_out_of_order() && covers_queue) sets_.push_back({kQueue, &stream_->unordered});
}

StreamOrder::Event* StreamOrder::event_of(const Call& call) {
  const bool is_signalled = call.event != 0 && call.kind != CallKind::EVENT;
  return is_signalled && awaited_.contains(call.event) ? &events_[call.event] : nullptr;
}

int64_t StreamOrder::chain_of(const Command& command) const {
  const bool is_in_order = stream_ != nullptr && !stream_->is_out_of_order();
  return is_in_order && !waits_for_events_only(command) ? command.call.stream : ~command.call.id;
}

void StreamOrder::write(const Command& command, int64_t process, Output& output) {
  const Call& call = command.call;
  const auto add = [&](DependencyKind kind, OrNull earlier) {
    if (earlier != kNull) output.add(DependencyRow{process, call.id, kind, earlier});
  };
  int64_t& previous = previous_calls_.try_emplace(call.thread, kNull).first->second;
  add(DependencyKind::kThread, std::exchange(previous, call.id));
  if (was_refused(call)) return;
  for (const Event* event : awaited_events_) add(DependencyKind::kEvent, event->call);
  for (const WorkDependency& dependency : sets_) {
    Frontier& calls = dependency.work->calls;
    if (dependency.kind == DependencyKind::kLegacy && stream_->followed == calls.latest()) continue;
    calls.visit_for(call.id, [&](int64_t earlier) { add(dependency.kind, earlier); });
  }
  if (Event* const event = event_of(call)) event->call = call.id;
  if (call.kind != CallKind::WAIT) enqueue(call);
}

void StreamOrder::enqueue(const Call& call) {
  visit_joined(call, [&call](WorkSet& set, OrNull chain) {
    if (chain == kNull) return set.calls.add_unordered(call.id);
    set.calls.add(chain, call.id);
  });
  if (stream_ != nullptr && stream_->follows != nullptr) {
    stream_->followed = stream_->follows->calls.latest();
  }
}

}  // namespace xfertrace::tables
