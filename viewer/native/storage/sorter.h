// A stable sort of more records than memory holds.
#pragma once

#include <optional>

#include "storage/merge.h"

namespace xfertrace {

inline constexpr size_t kSortedBlockBytes = size_t{32} << 10U;

// Records are ordered by their first `kKeyWords` words.
template <Plain Record, size_t kKeyWords>
class Sorter {
 public:
  static_assert(kKeyWords <= std::tuple_size_v<SortKey>);

  explicit Sorter(const Workspace& workspace) : runs_(workspace, kKeyWords, kSortedBlockBytes) {}

  void add(const Record& record) { runs_.add(words_of(record)); }
  [[nodiscard]] uint64_t size() const { return runs_.size(); }

  // Returns null after the last record. A record is valid until the next call, and none can be
  // added after the first.
  const Record* next() {
    if (!merge_) merge_.emplace(runs_);
    return reinterpret_cast<const Record*>(merge_->next());
  }

 private:
  Runs runs_;
  std::optional<Merge> merge_;
};

}  // namespace xfertrace
