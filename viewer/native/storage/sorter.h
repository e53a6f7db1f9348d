// A stable sort of more records than memory holds.
#pragma once

#include "storage/runs.h"

namespace xfertrace {

inline constexpr size_t kSortedBlockBytes = size_t{32} << 10U;

// Records are ordered by their first `kKeyWords` words.
template <Plain Record, size_t kKeyWords>
class Sorter : private Runs {
 public:
  static_assert(kKeyWords <= kMostKeyWords);

  explicit Sorter(const Workspace& workspace) : Runs(workspace, kKeyWords, kSortedBlockBytes) {}

  using Runs::rewind;
  using Runs::size;

  void add(const Record& record) { Runs::add(words_of(record)); }

  // Null after the last, and valid until the next call.
  const Record* next() { return reinterpret_cast<const Record*>(Runs::next()); }
};

}  // namespace xfertrace
