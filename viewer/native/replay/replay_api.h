// Replays one process in several scenarios at once. viewer/xfertrace/native.py mirrors this, and
// viewer/xfertrace/model/edits.py says what an edit's members mean.
#pragma once

#include <cstdint>

struct ReplayEdit {
  enum Action : int64_t {
    kDropCall = 1 << 0,
    kUnstage = 1 << 1,
    kUnblock = 1 << 2,
    kPin = 1 << 3,
    kLeaveLegacyStream = 1 << 4,
    kDetach = 1 << 5,
    kOverlap = 1 << 6,
    kYield = 1 << 7,
    kDropUnexplained = 1 << 8,
  };

  int64_t scenario;
  // It applies to the transfers of these groups, or to the other calls of these stacks.
  const int64_t* targets;
  int64_t target_count;
  bool is_by_stack;
  int64_t traits, least_span, skipped, most;
  int64_t actions, latency, gap_before, gap_after;
  double rate, scale;
};

struct ReplayScenario {
  bool keeps_tracer;
  bool drops_unexplained;
  // The rest are results. This is when the last call and the last work on a device ended.
  int64_t end;
  // For the loop that the edited calls are in: its time in the first scenario, how much of that the
  // pacing thread slept, and how far the second scenario strayed from the traced run. Its first
  // steps may compile or load things, so these are scaled up from the later half or more.
  int64_t stretch, asleep, drift;
  int64_t edited_calls;
};

// As `CountedRow` in tables/counted_time.h.
struct ReplaySpan {
  int64_t start, finish, before;
};

struct ReplayRequest {
  const char* directory;
  // As `ProcessRow` in tables/rows.h has them.
  int64_t steps_from, steps_until, slots, engines, pacing_thread;
  // The first is the one that savings are measured from, and the second shows how well replay
  // explains the traced run. Neither may have edits.
  ReplayScenario* scenarios;
  int64_t scenario_count;
  // In the order of their scenarios.
  const ReplayEdit* edits;
  int64_t edit_count;
  // The time that counts, in order. A loop's time is without the rest, such as that between
  // windows.
  const ReplaySpan* counted;
  int64_t counted_count;
  // When each of the recorder's windows closed, and when the process's last work ended, in order.
  const int64_t* work_ends;
  int64_t work_end_count;
};

// What a scenario's edits did to the calls that began in one part of the traced run.
struct ReplayPart {
  // By how much they widened the scenario's lead on the first scenario. The parts' savings add up
  // to the whole run's.
  int64_t saving;
  int64_t edited_calls;
  // When the first and the last of those began in the traced run.
  int64_t first_edited, last_edited;
};

// One call in one scenario.
struct ReplayTimes {
  // When all earlier calls and their work had ended, and the same with this call.
  int64_t end_before, end;
  int64_t start, finish;
  // The host's work for its copy.
  int64_t staging;
  // Its work on a device, and how long other work held that back. They are 0 if it has none.
  int64_t work_start, work_finish, work_delay;
};

struct ReplayCall {
  // When it began in the traced run, and from where.
  int64_t traced_start, stack;
  // In the first scenario, and in the one that it was asked for.
  ReplayTimes before, after;
};

// Asks for a scenario's calls that began in [from, until) of the traced run.
struct ReplayExcerpt {
  int64_t from, until;
  ReplayCall* calls;
  int64_t capacity;
  // A result: how many there are, which may be more than were written.
  int64_t count;
};

// Each returns 0, or the errno of a failure.
extern "C" {
[[gnu::visibility("default")]] int xft_replay(const ReplayRequest* request);

// `cuts` are ascending times that divide the traced run. `parts` is zeroed, and has
// `cut_count + 1` for each scenario in turn.
[[gnu::visibility("default")]] int xft_replay_parts(const ReplayRequest* request,
                                                    const int64_t* cuts, int64_t cut_count,
                                                    ReplayPart* parts);

// There is an excerpt for each scenario.
[[gnu::visibility("default")]] int xft_replay_excerpts(const ReplayRequest* request,
                                                       ReplayExcerpt* excerpts);
}
