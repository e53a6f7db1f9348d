#pragma once

#include <functional>
#include <vector>

#include "storage/sorter.h"
#include "tables/definitions.h"
#include "tables/work_index.h"

namespace xfertrace::tables {

// A process's calls in the order of their starts, each with the device's records of its work.
class Commands {
 public:
  Commands(const Workspace& workspace, const Definitions& definitions);

  // In any order. The words are a `Call`, its copies, and the events that it awaits.
  void add_call(std::span<int64_t> words);
  void add_work(const Work& work);
  // Ends the adding, with all of the other's.
  void absorb(Commands& other);

  [[nodiscard]] uint64_t size() const { return calls_.size(); }

  void visit(const auto& visitor) {
    work_.rewind();
    Merge calls(calls_);
    while (const int64_t* const words = calls.next()) visitor(command_at(words, work_));
  }

  // After `visit`: the device's records that belong to no call.
  void visit_unclaimed(const std::function<void(const Work&)>& visitor);

  // Only those that were set aside as they came. All others are waits, and small copies that
  // succeeded, with no hash and no event to await, and no search or memory as yet. Returns whether
  // the commands had all of the device's kernels and failures. They may lack its other records.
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
