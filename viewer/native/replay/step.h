// A run as replay sees it: one step for each call, in the order of their starts. The sweep writes
// the steps (tables/step_writer.h), and timeline.h runs them, as they are or with edits.
//
// A step has no moments in it but `start`, only durations and what it depends on. Each thing that
// can be waited for has a slot, which holds the time at which it is done: a thread, an event, and
// each set of work of tables/stream_order.h. All times are in nanoseconds.
#pragma once

#include <cstdint>
#include <span>

#include "storage/words.h"

namespace xfertrace::replay {

inline constexpr int64_t kNone = -1;

// About what a call takes that only queues its work, and one that finds nothing to wait for. They
// stand in for a time that the run does not show, because the call was held.
inline constexpr int64_t kQueueingNs = 4000;
inline constexpr int64_t kIdleWaitNs = 1500;

// viewer/xfertrace/model/edits.py has those that edits select by.
enum Trait : int64_t {
  // It passes the command's filter.
  kIsKept = 1 << 0,
  kIsLarge = 1 << 1,
  kIsPageable = 1 << 2,
  kIsStaged = 1 << 3,
  // It is a 2D or 3D copy of several rows.
  kHasRows = 1 << 4,
  // These three are as `Transfer` in tables/rows.h has them.
  kContinues = 1 << 5,
  kCanJoin = 1 << 6,
  kMayStride = 1 << 7,
  kIsDownload = 1 << 8,
  // The program asked for a copy that does not block.
  kIsAsynchronous = 1 << 9,
  // It queues work on a device.
  kHasWork = 1 << 10,
  // The call returns only when its work is done, or without work, when all that it awaits is.
  kHoldsThread = 1 << 11,
  // It is a wait that is made at once for the copy before it, and so would go with that.
  kAwaitsCopy = 1 << 12,
  // Its work ran beside other work of its engine, and so is taken to need no turn on that.
  kSharesEngine = 1 << 13,
  // It only orders work, as the recording of an event does.
  kIsMarker = 1 << 14,
  // Its staging changed the type of its elements.
  kIsConverted = 1 << 15,
};

// The slots that it awaits follow it, and then those that its work joins.
struct Step {
  // Its copy's number among the process's groups, if that is a transfer.
  int64_t group;
  int64_t stack, traits, bytes;
  // When the call began in the traced run.
  int64_t start;
  // Its thread's slot. The next one holds the start of that thread's last call.
  int64_t thread;

  // The time since the thread's previous call, and how much of that the thread slept.
  int64_t gap, asleep;
  // If other work woke the thread: that work's slot, and the time from its end to this call.
  int64_t waker, since_waker;
  // The recorder's time on this thread since the previous step, and device timing's in this call.
  int64_t overhead, timing;
  // The host's work for the copy, which lies in the gaps around it.
  int64_t staging;

  // The call's time, without any wait.
  int64_t host;
  // Its work begins `lead` after the call does, or `lag` after all that it awaits, if that is
  // later.
  int64_t lead, lag, duration;
  // A call that holds its thread returns this long after the end of what it waits for.
  int64_t tail;
  // The part of those times that is a delay of unknown cause.
  int64_t unexplained;
  // A device's link in one direction, or its processors. Each does one thing at a time.
  int64_t engine;
  // The awaited slot that only the legacy stream's rules bring in.
  int64_t legacy;
  int64_t awaited_count, joined_count;

  [[nodiscard]] bool has(int64_t trait) const { return (traits & trait) == trait; }
};

struct StepView {
  const Step& step;
  Words awaited, joined;

  explicit StepView(const int64_t* words)
      : step(record_at<Step>(words)),
        awaited(words + kWordsIn<Step>, step.awaited_count),
        joined(awaited.data() + awaited.size(), step.joined_count) {}
};

}  // namespace xfertrace::replay
