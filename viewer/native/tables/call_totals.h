// Folds the calls into `call_totals` and `launch_counts`.
#pragma once

#include <unordered_map>

#include "storage/totals.h"
#include "tables/definitions.h"
#include "tables/rows.h"

namespace xfertrace::tables {

class CallTotals {
 public:
  CallTotals(const Workspace& workspace, int64_t process, const Definitions& definitions,
             Output& output)
      : process_(process),
        definitions_(definitions),
        rows_(workspace, [&output](const CallTotalRow& row) { output.call_totals.add(row); }),
        launches_(workspace, [&output](const LaunchRow& row) { output.launches.add(row); }) {}

  // In the order of their starts.
  void add(const Call& call);
  void finish() {
    rows_.flush();
    launches_.flush();
  }

 private:
  int64_t process_;
  const Definitions& definitions_;
  Totals<CallTotalRow> rows_;
  Totals<LaunchRow> launches_;
  CallTotalRow* latest_ = nullptr;
  // When the current timing span began, and when the next does.
  int64_t since_ = INT64_MIN, until_ = INT64_MIN;
  // By thread: when its calls so far that queue no work have ended.
  std::unordered_map<int64_t, int64_t> busy_until_;
};

}  // namespace xfertrace::tables
