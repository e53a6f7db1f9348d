// Counts how each call site repeats, from which viewer/xfertrace/analysis/steps finds the main
// loop. A site's "turn" is the time from one of its calls to the next.
#pragma once

#include <array>
#include <unordered_map>
#include <vector>

#include "storage/words.h"
#include "tables/records.h"

namespace xfertrace::tables {

// The kept calls that queue work or wait for it, by what tells them apart in `all_calls`. A site
// with fewer than three calls has no row.
struct SiteRow {
  TABLE(SiteRow, "call_sites");
  COLUMN(Integer, process);
  COLUMN(Id, stack);
  COLUMN(Named<CallKind>, kind);
  COLUMN(StringId, kernel);
  COLUMN(Flag, downloads);
  COLUMN(Count, calls);
  // The starts of its first call and of its last.
  COLUMN(Time, first);
  COLUMN(Time, last);
  // The sum of its turns that are not much longer than their median, which is the time spent in its
  // loop. It leaves out long times in which neither the host made a call nor the device worked.
  // The first turn counts as a mean one.
  COLUMN(Nanoseconds, looping_ns);
  // The turns in which any thread launched something, uploaded, downloaded, or waited.
  COLUMN(Count, launching_turns);
  COLUMN(Count, uploading_turns);
  COLUMN(Count, downloading_turns);
  COLUMN(Count, waiting_turns);
  // The turns with an upload to device memory that had not been uploaded to lately.
  COLUMN(Count, loading_turns);
  // The turns that ended with a copy from and to the same addresses as the one that began them.
  COLUMN(Count, repeating_turns);
  // The turns that ended before the device had begun the work of their first call.
  COLUMN(Count, early_turns);
  // The turns that another thread ended while the thread that began them was still at work.
  COLUMN(Count, concurrent_turns);
  // The calls whose work the device timed.
  COLUMN(Count, timed_calls);
};

class CallSites {
 public:
  // Commands come in the order of their starts.
  void add(const Command& command);
  [[nodiscard]] std::vector<SiteRow> rows(int64_t process) const;

 private:
  // The process's running totals.
  struct Totals {
    int64_t launches, uploads, downloads, waits, loads, thread_changes, idle_ns;
  };
  // The turns whose lengths have the same number of bits.
  struct Bucket {
    int64_t bits, turns, time;
  };
  using Key = std::array<int64_t, 4>;
  struct Site {
    Key key;
    // The site that followed it last time, which spares a loop's calls a search.
    Site* next;
    SiteRow row;
    std::vector<Bucket> buckets;
    // Of its last call.
    Totals totals;
    OrNull device_start;
    int64_t thread;
    size_t addresses;
  };

  Site& site_of(const Key& key);
  void count(const Command& command);
  void end_turn(Site& site, const Call& call, OrNull device_start) const;
  static int64_t looping_time(std::vector<Bucket> buckets);

  std::unordered_map<Key, Site, HashOfWords> sites_;
  Site* last_site_ = nullptr;
  Totals totals_{};
  int64_t thread_ = 0;
  OrNull busy_until_ = kNull;
  // A direct-mapped cache of hashes of the device addresses that were uploaded to.
  std::array<size_t, 4096> targets_{};
};

}  // namespace xfertrace::tables
