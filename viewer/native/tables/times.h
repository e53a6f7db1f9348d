// What a copy cost. docs/report.md defines the times.
#pragma once

#include <map>
#include <unordered_map>

#include "tables/awaited_copies.h"
#include "tables/matching.h"
#include "tables/rows.h"

namespace xfertrace::tables {

// The best rates of this run's large copies. They give an estimate for a copy whose end was not
// seen.
class Rates {
 public:
  // Smaller copies say little about the link's rate.
  static bool is_large(const Copy& copy) { return copy.bytes >= 1 << 20; }

  void add(const Call& call, const Copy& copy, const Match& match);
  // In bytes a nanosecond.
  [[nodiscard]] double of(const Copy& copy) const;

 private:
  // By direction and host memory.
  std::map<std::pair<int64_t, int64_t>, double> best_;
};

// Fills in the row's times and their basis. `call_wait` is used only if the match has a start.
void set_times(CopyRow& row, const Match& match, int64_t call_wait, AwaitedCopies::Gap gap,
               const Rates& rates);

// The timed copies of a sampled run, from which the others' times are estimated.
class Samples {
 public:
  void add(const CopyRow& timed);
  // Leaves the row's times as they are if no copy of its stack and direction was timed.
  void estimate(CopyRow& skipped, const Rates& rates) const;

 private:
  // A stack's first copies are always timed, and are slow while things warm up. So sums hold only
  // the copies of the best tier seen so far.
  enum class Tier : uint8_t { kFirst, kEarly, kSteady };
  struct Sums {
    Tier tier = Tier::kFirst;
    double count = 0, time = 0, host = 0, wait = 0, overlapped_time = 0;
    double bytes = 0, bytes_squared = 0, bytes_by_time = 0;

    void add(const CopyRow& row, Tier own);
    [[nodiscard]] double time_for(const Copy& copy, const Rates& rates) const;
  };
  struct Site {
    int64_t timed = 0;
    Sums sums;
  };

  // By stack and direction.
  std::unordered_map<std::array<int64_t, 2>, Site, HashOfWords> sites_;
  // By stack, direction, kind of host memory and size.
  std::unordered_map<std::array<int64_t, 4>, Sums, HashOfWords> by_size_;
};

}  // namespace xfertrace::tables
