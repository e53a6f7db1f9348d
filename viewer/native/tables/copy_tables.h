// Passes each copy's row through the steps that depend on earlier copies, and then writes it.
#pragma once

#include "tables/link_contention.h"
#include "tables/neighbours.h"
#include "tables/repeats.h"

namespace xfertrace::tables {

class CopyTables {
 public:
  CopyTables(const Workspace& workspace, int64_t process, const Definitions& definitions,
             Output& output);

  // Rows are too large to copy cheaply, so the caller fills in `next_row` and then calls `add`.
  // Rows come in the order of their starts. A transfer's row stays valid, and is not written,
  // until a later call of its thread has one.
  CopyRow& next_row() { return neighbours_.next_row(); }
  void add();
  void finish(ProcessRow& stats, const std::function<void(double share)>& on_progress);

 private:
  void write(CopyRow& row);

  const Definitions& definitions_;
  Output& output_;
  Neighbours neighbours_;
  Repeats repeats_;
  LinkContention contention_;
  int64_t untimed_ = 0, unsampled_ = 0;
};

}  // namespace xfertrace::tables
