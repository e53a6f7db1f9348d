// Pairs the copies that a call asked for with the device's records of that call's work.
//
// Nearly every call has one copy, which gets all of the call's copy records. A batch or a graph has
// several, and the device may report them in other pieces than they were asked for. So both sides
// are put into bundles: one for each graph node that both sides name, and one for each direction
// for the rest. A bundle's copies share its device time in proportion to their bytes.
//
// For example, a batch uploads 1 MiB and 3 MiB, and the device reports one upload of 4 MiB that
// took 200 us. The copies get 50 and 150 us, and their times are marked as estimates. Had the
// device reported more bytes than were asked for, the record would count as unmatched and neither
// copy would have a device time.
#pragma once

#include "tables/records.h"

namespace xfertrace::tables {

// What the device reported of one copy. Several copies may share it.
struct Match {
  bool has_record = false;
  // Null unless all of its records have times.
  OrNull start = kNull;
  OrNull finish = kNull;
  int64_t duration = 0;
  // 0 if unknown.
  int64_t device_bytes = 0;
  // The copy's share of the records' time, and of the call's time.
  double device_share = 1, host_share = 1;
  // The copy's times are shares of a batch or a bundle, and so were not measured.
  bool is_share = false;
  bool moved_nothing = false;

  [[nodiscard]] bool has_start() const { return start != kNull; }
};

// Sets `matches` to one for each copy, or to none if the call did not succeed. Returns how many of
// the device's copy records match no copy.
int64_t match_copies(const Command& command, std::vector<Match>& matches);

}  // namespace xfertrace::tables
