// When the earlier work that a call depends on was done.
#pragma once

#include <optional>
#include <unordered_map>
#include <unordered_set>

#include "tables/definitions.h"
#include "tables/matching.h"
#include "tables/rows.h"

namespace xfertrace::tables {

// Work that later calls may wait for.
struct Blocker {
  int64_t finish = INT64_MIN;
  OrNull kind = kNull, kernel = kNull, group = kNull;
};

// How far some sequence of work has come.
struct Progress {
  // When all of it that was timed was done.
  int64_t done = INT64_MIN;
  // What ended last, other than a marker.
  Blocker last;
  // If copies that sampling skipped came after that: when the latest was called, and by when all
  // were surely done.
  int64_t skipped_at = INT64_MIN, skipped_until = INT64_MIN;

  void merge(const Progress& other);
};

class Waits {
 public:
  // What is known of the events, from the survey.
  struct Events {
    explicit Events(const Workspace& workspace) : completions(workspace) {}
    void survey(const Command& command);

    std::unordered_set<int64_t> awaited;
    // A series for each user event, at minus the times at which the program completed it.
    Lookup completions;
  };

  Waits(const Definitions& definitions, Events& events);

  // Calls come in the order of their starts. For each, call `begin`, then the others as needed.
  void begin(const Command& command);
  // The part of the call's time that it waited. The match must have a start.
  [[nodiscard]] int64_t wait_of(const Command& command, const Copy& copy, const Match& match) const;
  [[nodiscard]] Blocker blocker() const;
  // `group` is that of its copies.
  void end(const Command& command, OrNull group, bool is_skipped);

 private:
  // A lane is a sequence of work that later calls wait for. Each stream is one. CUDA's legacy
  // stream and the blocking streams of a device also wait for each other, through two more.
  struct Lane {
    Progress own;
    // A stream that waits for an event is busy until then.
    Progress with_events;
  };
  struct Stream {
    bool is_out_of_order = false;
    Lane lane;
    Lane* feeds = nullptr;
    const Lane* follows = nullptr;
    // All work, where `lane` has only the barriers.
    Progress unordered;
  };
  // What a call changes for later ones.
  struct Ended {
    explicit Ended(Stream* stream) : stream(stream) {}

    Stream* stream;
    Progress own;
    bool joins_lane = false;
    // Its event, if that is ever awaited. It stands for `own`, or else for what it recorded.
    Progress* signal = nullptr;
    std::optional<Progress> recorded;
    // If it made its stream wait for events.
    std::optional<Progress> awaited;
  };

  static void feed(Stream& stream, const Progress& progress, Progress Lane::* which);
  static void apply(const Ended& ended);
  void add_lanes(Progress& progress, Progress Lane::* which) const;
  Progress events_before(const Command& command);
  void note_wait(const Command& command);

  const Definitions& definitions_;
  Events& events_;
  std::unordered_map<int64_t, Stream> streams_;
  // By device: what the blocking streams feed, and what the legacy stream does.
  std::unordered_map<int64_t, std::array<Lane, 2>> shared_lanes_;
  std::unordered_map<int64_t, Progress> signals_;
  // By device and stream, or stream 0 for all: when the last successful wait began.
  std::map<std::pair<int64_t, int64_t>, int64_t> last_waits_;
  // Calls that start together do not wait for each other.
  std::vector<Ended> ended_;
  int64_t now_ = INT64_MIN;

  // Of the current call.
  int64_t stream_id_ = 0;
  Stream* stream_ = nullptr;
  Progress ready_;
  const Progress* drained_ = nullptr;
  bool may_follow_skipped_ = false;
};

}  // namespace xfertrace::tables
