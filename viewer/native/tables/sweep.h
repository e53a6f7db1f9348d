// Turns one process's commands into rows. There are up to four passes:
//   1. The survey visits the few commands that the later passes need to know of in advance:
//      kernels, allocations, calls that await events, pointer searches and large copies.
//   2. In a Python program, a pass over all commands finds the copies that are awaited at once.
//   3. If the run was sampled, a pass over all commands collects the times of the timed copies.
//   4. The last pass visits all commands in the order of their starts, and writes their rows
//      and their steps for replay.
#pragma once

#include <memory>

#include "tables/call_sites.h"
#include "tables/copy_tables.h"
#include "tables/counted_time.h"
#include "tables/groups.h"
#include "tables/host_work.h"
#include "tables/kernel_spans.h"
#include "tables/step_writer.h"
#include "tables/threads.h"
#include "tables/times.h"
#include "tables/waits.h"

namespace xfertrace::tables {

class Sweep {
 public:
  Sweep(const Workspace& workspace, int64_t process, Filter filter, Decoder& decoder,
        Definitions& definitions, Output& output);

  void survey(const Command& command);
  void end_survey();

  AwaitedCopies& awaited_copies() { return awaited_; }

  // Before each of the last two passes.
  void begin_pass();
  void sample(const Command& recorded);

  void tabulate(const Command& recorded);
  void add_unclaimed(const Work& work);
  // The caller fills in what the file's header says, and any damage.
  ProcessRow finish(const std::function<void(double share)>& on_progress);

 private:
  bool describe(CopyRow& row, const Command& command, size_t index);
  [[nodiscard]] bool keeps(const Call& call, const Copy& copy) const;
  void add_copy(CopyRow& row, bool is_kept);
  void add_transfer(CopyRow& row);
  void add_call(const Command& command, bool is_kept);
  void add_to_work(const Command& command);
  int64_t outermost_time_of(const Call& call);
  void touch(int64_t memory);

  CountedTime counted_;
  Definitions& definitions_;
  Output& output_;
  AwaitedCopies awaited_;
  HostWork host_work_;
  Rates rates_;
  // The long sleeps since the last call that queued work.
  int64_t slept_ns_ = 0;
  Samples samples_;
  KernelSpans kernel_spans_;
  Waits::Events events_;
  std::unique_ptr<StreamOrder> order_;
  std::unique_ptr<Waits> waits_;
  std::unique_ptr<StepWriter> steps_;
  Groups groups_;
  Threads threads_;
  CallSites sites_;
  CopyTables copies_;

  ProcessRow stats_{};
  double waited_ = 0;
  // For each thread, when the last of its calls that queue no work ended.
  std::unordered_map<int64_t, int64_t> outer_call_ends_;
  std::array<int64_t, 256> recently_touched_{};

  // The current command's matches, and the wait of its current copy.
  std::vector<Match> matches_;
  double wait_ = 0;
};

}  // namespace xfertrace::tables
