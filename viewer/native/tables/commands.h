// A process's calls in the order of their starts, each joined with the device's records of its
// work. The calls are sorted on disk by time, and the records by correlation id.
#pragma once

#include <functional>
#include <vector>

#include "storage/sorter.h"
#include "tables/definitions.h"
#include "tables/work_index.h"

namespace xfertrace::tables {

class Commands {
 public:
  Commands(const Workspace& workspace, const Definitions& definitions);

  // Calls may be added in any order. The words are a `Call`, its copies, and the events that it
  // awaits.
  void add_call(std::span<int64_t> words);
  void add_work(const Work& work);
  // Takes over all that was added to the other. Nothing can be added afterwards.
  void absorb(Commands& other);

  [[nodiscard]] uint64_t size() const { return calls_.size(); }

  void visit(const auto& visitor) {
    work_.rewind();
    Merge calls(calls_);
    while (const int64_t* const words = calls.next()) visitor(command_at(words, work_));
  }

  // Visits the device's records that no call claimed in the last `visit`.
  void visit_unclaimed(const std::function<void(const Work&)>& visitor);

  // Visits only the calls that were set aside when they were added. That leaves out the bulk of a
  // long trace: successful waits and small copies that await no event, and that no block of memory
  // or pointer search was known to refer to. Returns whether the visited calls claimed all of the
  // device's kernels and failures. A call without copies is given only those two kinds of record.
  bool visit_unusual(const std::function<void(const Command&)>& visitor);

 private:
  void set_aside(Words call);
  void set_aside(const Work& work);
  Command command_at(const int64_t* words, WorkIndex& records);
  void attach(const Work& work, const Call*& call);

  const Definitions& definitions_;
  Runs calls_, unusual_calls_;
  WorkIndex work_, unusual_work_;
  uint64_t unusual_work_count_ = 0;
  // Of the current command.
  std::vector<Work> own_work_;
  Call failed_{};
};

}  // namespace xfertrace::tables
