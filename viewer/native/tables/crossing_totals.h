// Folds the crossings into the tables of total_rows.h.
#pragma once

#include "storage/totals.h"
#include "tables/rows.h"

namespace xfertrace::tables {

class CrossingTotals {
 public:
  CrossingTotals(const Workspace& workspace, int64_t process, Output& output);

  // Once its neighbours are known.
  void add(const CopyRow& row);
  void finish();

 private:
  // The tables of times are too large for the processor's nearest caches. So crossings wait until
  // the rows of several can be fetched together.
  struct Timed {
    TimeRow::Key time;
    int64_t start;
    double unexposed, exposed_if_awaited;
    // Its time is null if it tells nothing of the latency.
    LatencyRow::Key latency;
    uint64_t time_hash, latency_hash;
  };

  void count_waiting();
  int64_t number_of(const KindRow::Key& key);
  void add_held(const CopyRow& row);

  int64_t process_;
  Output& output_;
  Totals<KindRow> kinds_;
  Totals<HeldRow> held_;
  Totals<TimeRow> times_;
  Totals<LatencyRow> latencies_;
  std::array<Timed, 32> waiting_{};
  size_t waiting_count_ = 0;
};

}  // namespace xfertrace::tables
