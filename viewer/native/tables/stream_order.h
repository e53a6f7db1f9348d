// Which earlier calls each call depends on, by the ordering rules of CUDA and OpenCL. This is the
// only model of those rules. It writes the table `dependencies`, from which the post-mortem finds
// its suspects. It also tells waits.h which work a copy can have waited for, and step_writer.h what
// replay must keep in order.
//
// A call depends on whole sets of earlier work, each a `WorkSet`:
//   - Work on an in-order stream depends on the set of that stream's work.
//   - On an out-of-order queue, that set has only the barriers. A second set has all commands, and
//     is for clFinish and for a marker or barrier without a wait list.
//   - CUDA's legacy stream depends on the work of all its device's blocking streams, and work on
//     those depends on the work of the legacy stream.
//   - A wait for a whole device depends on all that device's work.
// A call also depends on its thread's previous call, and on the events in its wait list.
//
// For example, one thread makes these calls, which depend on the earlier ones shown:
//   1  launch a kernel on stream A
//   2  record an event on A           1 (thread), 1 (stream)
//   3  make stream B await it         2 (thread), 2 (event)
//   4  copy on B                      3 (thread), 3 (stream)
// The copy depends on the kernel too, but only through the others, and so no row says that.
#pragma once

#include <map>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "tables/definitions.h"
#include "tables/output.h"

namespace xfertrace::tables {

// A piece of device work that a later call may have to wait for.
struct Blocker {
  int64_t finish = INT64_MIN;
  OrNull kind = kNull, kernel = kNull, group = kNull;
};

// When a set of work was done. `Waits` keeps one in each set and event.
struct Progress {
  // The end of the last piece that was timed.
  int64_t done = INT64_MIN;
  // The piece that ended last, other than a marker.
  Blocker last;
  // If sampling left later copies untimed: when the latest of them was called, and the time by
  // which all of them were surely done.
  int64_t skipped_at = INT64_MIN, skipped_until = INT64_MIN;

  void merge(const Progress& other);
};

// The last calls of a set of work. Whatever depends on these depends on the whole set. A chain is a
// series of calls that are done in order, such as those of one in-order stream.
class Frontier {
 public:
  // The call takes the place of the previous one of its chain.
  void add(int64_t chain, int64_t call) { by_chain_[chain] = latest_ = call; }
  // For a call that is ordered with no other.
  void add_unordered(int64_t call) { unordered_.push_back(latest_ = call); }

  // Visits the calls on behalf of one that depends on them. If they are several, that one then
  // stands for them. Otherwise N waits for N streams would take N squared rows.
  void visit_for(int64_t dependent, const auto& visitor) {
    for (const auto& [chain, call] : by_chain_) visitor(call);
    for (const int64_t call : unordered_) visitor(call);
    if (by_chain_.size() + unordered_.size() < 2) return;
    by_chain_.clear();
    unordered_.assign(1, dependent);
  }

  [[nodiscard]] OrNull latest() const { return latest_; }

 private:
  std::map<int64_t, int64_t> by_chain_;
  std::vector<int64_t> unordered_;
  OrNull latest_ = kNull;
};

struct WorkSet {
  Frontier calls;
  // Of the set's own work.
  Progress own;
  // The same, with the events that the set was made to await.
  Progress with_events;
  // What replay knows it by, once `StepWriter` has met it.
  int64_t slot = -1;
};

class StreamOrder {
 public:
  struct Stream {
    // False if the trace has lost the stream's definition.
    bool is_defined = false;
    OpenEnum<pb::Stream::Order> order{};
    WorkSet work;
    // All commands of an out-of-order queue.
    WorkSet unordered;
    // For a legacy or a blocking stream: the device's set that its work joins, and the other one.
    WorkSet* feeds = nullptr;
    WorkSet* follows = nullptr;
    // The latest call of `follows` that this stream's work already depends on.
    OrNull followed = kNull;

    [[nodiscard]] bool is_out_of_order() const { return order == pb::Stream::Order::OUT_OF_ORDER; }
  };
  struct Event {
    // The call that last recorded it, or whose command it belongs to.
    OrNull call = kNull;
    Progress progress;
    int64_t slot = -1;
  };
  struct WorkDependency {
    DependencyKind kind;
    WorkSet* work;
  };

  // `awaited` has the events that any call waits for. Others are not worth remembering.
  StreamOrder(const Definitions& definitions, const std::unordered_set<int64_t>& awaited);

  // Makes this the current command, which the functions below are about. Commands come in the order
  // of their starts.
  void begin(const Command& command);
  // Writes the command's dependencies, and adds it to the frontiers for later commands.
  void write(const Command& command, int64_t process, Output& output);

  // What it depends on.
  [[nodiscard]] std::span<const WorkDependency> sets() const { return sets_; }
  [[nodiscard]] std::span<Event* const> events() const { return awaited_events_; }

  // Its stream and its own event. Each is null if there is none.
  [[nodiscard]] Stream* stream() const { return stream_; }
  Event* event_of(const Call& call);
  // Whether all later work of its stream depends on it. It must have a stream.
  [[nodiscard]] bool blocks_stream(const Call& call) const {
    return !stream_->is_out_of_order() || definitions_.barrier_names.contains(call.function);
  }
  // Visits each set that its work joins, with its chain there. That is null if it has no order.
  void visit_joined(const Call& call, const auto& visitor) {
    if (stream_ == nullptr) {
      if (call.queues_work()) visitor(work_of(call.device), kNull);
      return;
    }
    if (blocks_stream(call)) visitor(stream_->work, call.stream);
    // Only OpenCL has such queues, and it cannot wait for a whole device.
    if (stream_->is_out_of_order()) return visitor(stream_->unordered, kNull);
    visitor(work_of(call.device), call.stream);
    if (stream_->feeds == nullptr) return;
    // A device has a legacy stream for each context, and they count as one chain.
    visitor(*stream_->feeds, stream_->order == pb::Stream::Order::LEGACY ? 0 : call.stream);
  }
  WorkSet& work_of(int64_t device) { return devices_[device].all; }
  // As `CallRow` describes it.
  [[nodiscard]] int64_t chain_of(const Command& command) const;

 private:
  struct Device {
    WorkSet all, legacy, blocking;
  };

  void enqueue(const Call& call);

  const Definitions& definitions_;
  const std::unordered_set<int64_t>& awaited_;
  std::unordered_map<int64_t, Stream> streams_;
  std::unordered_map<int64_t, Device> devices_;
  std::unordered_map<int64_t, Event> events_;
  // By thread.
  std::unordered_map<int64_t, int64_t> previous_calls_;

  Stream* stream_ = nullptr;
  std::vector<WorkDependency> sets_;
  std::vector<Event*> awaited_events_;
};

}  // namespace xfertrace::tables
