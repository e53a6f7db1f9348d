// From each copy's row to all that is worked out from it.
#pragma once

#include "tables/link_contention.h"
#include "tables/neighbours.h"
#include "tables/repeats.h"

namespace xfertrace::tables {

class CopyTables {
 public:
  CopyTables(const Workspace& workspace, int64_t process, const Definitions& definitions,
             Output& output);

  // Rows are large, so each is made where it is used. `add` takes it, in the order of their starts.
  CopyRow& next_row() { return neighbours_.next_row(); }
  void add();
  // `synchronising` is all the time in which the host waited.
  void finish(const Threads& threads, ProcessRow& stats, double synchronising,
              const std::function<void(double share)>& on_progress);

 private:
  void write(CopyRow& row);

  Output& output_;
  Neighbours neighbours_;
  Repeats repeats_;
  LinkContention contention_;
  int64_t untimed_ = 0, unsampled_ = 0;
  // For the awaited share: the transfers' time after their calls.
  double outlasting_ = 0;
};

}  // namespace xfertrace::tables
