// Folds the crossings into the tables of total_rows.h.
#pragma once

#include "storage/handover.h"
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
  // The tables of times are too large for the processor's nearest caches, so another thread waits
  // for them. This is as much as is worth sending there: one cache line.
  struct Timed {
    TimeRow::Key time;
    int64_t start;
    double unexposed, exposed_if_awaited;
    // Its time is null if it tells nothing of the latency.
    LatencyRow::Key latency;
  };

  void count(std::span<const Timed> batch);
  int64_t number_of(const KindRow::Key& key);
  void add_held(const CopyRow& row);

  int64_t process_;
  Output& output_;
  Totals<KindRow> kinds_;
  Totals<HeldRow> held_;
  alignas(64) Totals<TimeRow> times_;
  Totals<LatencyRow> latencies_;
  Handover<Timed> timed_;
};

}  // namespace xfertrace::tables
