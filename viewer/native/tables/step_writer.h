// Turns each command into a step for replay (replay/step.h).
//
// It follows the traced run's own times through the slots and engines that replay will use, and so
// learns what each piece of work was waiting for, and how soon after that it began. For example, a
// kernel is launched at 10 us on a stream that is busy until 50, and runs from 51 to 80. Its `lag`
// is 1 and its `duration` 29. The run does not show its `lead`, so that is a usual one.
#pragma once

#include "replay/engine.h"
#include "replay/step.h"
#include "tables/stream_order.h"

namespace xfertrace::tables {

class StepWriter {
 public:
  StepWriter(const Definitions& definitions, StreamOrder& order, replay::StepFile& file)
      : definitions_(definitions), order_(order), file_(file), first_byte_(file.end_block()) {}

  void add_stall(const Call& stall);
  // Call this after the stream order's `begin`. `row` is that of the command's first copy, if any
  // moved data, and is told how long that queued for the link.
  void add(const Command& command, CopyRow* row, bool is_kept, bool is_joined_wait);
  void finish(ProcessRow& stats);

 private:
  using Step = replay::Step;

  struct Thread {
    int64_t slot = replay::kNone;
    // The recorder's pauses since its last call.
    int64_t stalls = 0;
    int64_t launches = 0, work = 0;
    // If its last call was a transfer: that one's stream and event.
    bool has_copied = false;
    int64_t stream = 0, event = 0;
  };
  struct Span {
    int64_t start, finish;
  };

  int64_t slot_of(int64_t& slot);
  Thread& thread_of(const Call& call);
  void describe_gap(const Call& call, Thread& thread);
  void find_waker(const Call& call, int64_t previous_end);
  void describe_copy(const Command& command, const CopyRow& row);
  [[nodiscard]] int64_t pacing_thread() const;
  int64_t await(int64_t& slot);
  int64_t await_dependencies();
  void describe_wait(const Call& call, int64_t ready);
  void describe_release(const Call& call);
  [[nodiscard]] bool is_held(const Command& command, const CopyRow& row, int64_t ready) const;
  int64_t engine_of(const Command& command, const CopyRow* row);
  int64_t take_turn(const Call& call, CopyRow* row, Span work, int64_t ready);
  void keep_unseen_wait(const Call& call, const CopyRow& row, bool is_timed);
  void describe_work(const Command& command, CopyRow* row);

  const Definitions& definitions_;
  StreamOrder& order_;
  replay::StepFile& file_;
  int64_t first_byte_;

  // By slot: when it was done in the traced run.
  std::vector<int64_t> done_;
  std::vector<replay::Engine> engines_;
  // By link and direction. A device's processors have no direction.
  std::map<std::pair<int64_t, int64_t>, int64_t> engine_numbers_;
  std::unordered_map<int64_t, Thread> threads_;
  int64_t thread_id_ = -1;
  Thread* thread_ = nullptr;
  // The slots of the threads whose calls began last, the latest first.
  std::vector<int64_t> recent_threads_;
  // The slot that all work on any device joins.
  int64_t all_work_ = replay::kNone;
  int64_t hooks_ns_ = 0, copy_timing_ns_ = 0, other_timing_ns_ = 0;

  // The current step, and the slots that follow it.
  Step step_{};
  std::vector<int64_t> words_;
};

}  // namespace xfertrace::tables
