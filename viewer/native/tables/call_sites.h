// Counts how each call site repeats, from which viewer/xfertrace/analysis/steps finds the main
// loop. A site's "turn" is the time from one of its calls to the next.
#pragma once

#include <array>
#include <unordered_map>
#include <vector>

#include "storage/words.h"
#include "tables/rows.h"

namespace xfertrace::tables {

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
