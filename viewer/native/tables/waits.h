// How much of a copy call's time was spent waiting for earlier work on the device.
//
// stream_order.h says which sets of work and which events a call depends on. This file keeps, in
// each of those, the time at which its work was done. A call's wait runs from its start until the
// last of them was done, but no further than the start of its own transfer or the end of the call.
//
// For example, a kernel runs on a stream from 0 to 900 us. A blocking copy on that stream is called
// at 100, the device moves its data from 905 to 955, and the call returns at 960. Of the call's
// 860 us, 800 are its wait and the kernel is its blocker. The other 60 are the copy's own time.
//
// An asynchronous call that returned before its transfer began was only queueing the copy, and has
// no wait unless it was held for unmistakably long.
#pragma once

#include <optional>

#include "tables/matching.h"
#include "tables/stream_order.h"

namespace xfertrace::tables {

class Waits {
 public:
  // What must be known of the events before the sweep begins.
  struct Events {
    explicit Events(const Workspace& workspace) : completions(workspace) {}
    void survey(const Command& command);

    std::unordered_set<int64_t> awaited;
    // When the program completed each user event. The times are negated, so that `latest` finds the
    // first completion after a given time.
    Lookup completions;
  };

  Waits(const Definitions& definitions, Events& events, StreamOrder& order)
      : definitions_(definitions), events_(events), order_(order) {}

  // For each command: call `begin` after the stream order's, then the queries, then `end`.
  void begin(const Command& command);
  // The part of the call's time that it waited. The match must have a start.
  [[nodiscard]] int64_t wait_of(const Command& command, const Copy& copy, const Match& match) const;
  // The work that ended last, of all that the call depends on.
  [[nodiscard]] Blocker blocker() const;
  // `group` is that of the command's copies, and `is_skipped` says that sampling left one untimed.
  void end(const Command& command, OrNull group, bool is_skipped);

 private:
  using Stream = StreamOrder::Stream;

  // What a call changes for later ones.
  struct Effect {
    explicit Effect(Stream* stream) : stream(stream) {}

    Stream* stream;
    Progress own;
    bool blocks_stream = false;
    // The progress of the call's event, which becomes `recorded` if that is set, and else `own`.
    Progress* signal = nullptr;
    std::optional<Progress> recorded;
    // The events that the call made its stream wait for.
    std::optional<Progress> awaited;
  };

  static void feed(Stream& stream, const Progress& progress, Progress WorkSet::* which);
  static void apply(const Effect& effect);
  void add_sets(Progress& progress, Progress WorkSet::* which) const;
  Progress events_before(const Command& command);
  void note_wait(const Command& command);

  const Definitions& definitions_;
  Events& events_;
  StreamOrder& order_;
  // When the last successful wait began, by device and stream. Stream 0 is the whole device.
  std::map<std::pair<int64_t, int64_t>, int64_t> last_waits_;
  // Calls that start together do not wait for each other, so their effects are held back until a
  // call starts later than `now_`.
  std::vector<Effect> effects_;
  int64_t now_ = INT64_MIN;

  // Of the current call: its stream, the work that it depends on, and its out-of-order queue's
  // work.
  Stream* stream_ = nullptr;
  Progress ready_;
  const Progress* drained_ = nullptr;
  bool may_follow_skipped_ = false;
};

}  // namespace xfertrace::tables
