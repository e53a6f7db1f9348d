// Compares each upload with the previous transfer of exactly the same range of device memory, to
// find data that is sent again. A row of the table counts the uploads of one range that compare the
// same way.
//
// That takes a sort of all transfers by range. To keep it small, consecutive uses of a range are
// first run-length encoded as streaks, so that a loop that sends one array a million times is one
// record.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <unordered_set>

#include "storage/sorter.h"
#include "tables/output.h"

namespace xfertrace::tables {

class Repeats {
 public:
  explicit Repeats(const Workspace& workspace);

  // In the order of their starts.
  void add(const CopyRow& row);
  void finish(int64_t process, Output& output,
              const std::function<void(double share)>& on_progress);

 private:
  struct Range {
    int64_t memory, address, bytes, layout;
  };
  struct Use {
    // False for what an OpenACC runtime sends for itself, and for the copies of a graph.
    int64_t is_compared;
    int64_t is_download, group_plus_one, hash, host_address, launches, other_writes, window;
  };
  // How an upload compares with the previous use. `bits` has the flags of `RepeatRow`.
  struct Comparison {
    int64_t group, bits;

    auto operator<=>(const Comparison&) const = default;
  };
  // Consecutive uses of one range. All but the first compare in the same way with the use before
  // them, and `copies` counts those.
  struct Streak {
    Range range;
    Use first, last;
    Comparison comparison;
    int64_t copies;
  };

  static Range range_of(const Copy& copy);
  static Use use_of(const CopyRow& row);
  static bool is_counted(const Use& use) { return use.is_download == 0 && use.group_plus_one != 0; }
  static Comparison compare(const Use& last, const Use& use);
  static bool lengthen(Streak& streak, const Use& use);
  void begin_streak(Streak& streak, const CopyRow& row);
  void add_to_counts(const Streak& streak, std::optional<Use>& last);
  void write(const Range& range, bool has_overlap, int64_t process, Output& output);

  std::unordered_set<int64_t> memory_with_rows_;
  // Of the range that is being finished.
  std::map<Comparison, int64_t> counts_;

  // A direct-mapped cache of the streaks that can still grow. A range of no bytes marks a free
  // place.
  std::vector<Streak> open_streaks_;
  size_t mask_;
  Sorter<Streak, kWordsIn<Range>> streaks_;
};

}  // namespace xfertrace::tables
