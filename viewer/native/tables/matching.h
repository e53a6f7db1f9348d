#pragma once

#include "tables/records.h"

namespace xfertrace::tables {

// What the device reported of one copy. Several copies may share it.
struct Match {
  bool has_record = false;
  // Only if all of its records have times.
  OrNull start = kNull;
  OrNull finish = kNull;
  int64_t duration = 0;
  // 0 if unknown.
  int64_t device_bytes = 0;
  // The copy's part of the records' time, and of the call's.
  double device_share = 1, host_share = 1;
  bool is_share = false;
  bool moved_nothing = false;

  [[nodiscard]] bool has_start() const { return start != kNull; }
};

// Gives a match for each copy, or none if the call did not succeed. Returns how many of the
// device's copies match nothing.
int64_t match_copies(const Command& command, std::vector<Match>& matches);

}  // namespace xfertrace::tables
