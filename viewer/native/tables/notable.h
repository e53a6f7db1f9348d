// Which calls and copies a report needs row by row. It knows the others from total_rows.h's sums.
//
// Too many would only cost time, and too few would change a result. So a query of `notable_calls`
// or `notable_copies` may select only what a rule here names.
#pragma once

#include <vector>

#include "tables/definitions.h"
#include "tables/rows.h"

namespace xfertrace::tables {

// Two threads read it, so nothing that is written may share its cache lines.
class alignas(64) Notable {
 public:
  explicit Notable(Definitions& definitions) : definitions_(definitions) {}

  // First for the calls that are surveyed, in the order of their starts.
  void survey(const Call& call);

  // A post-mortem looks at every call.
  void expect_post_mortem() { has_post_mortem_ = true; }

  bool includes(const Call& call);
  // Once its neighbours are known. So are the copies of a call that makes memory.
  [[nodiscard]] bool includes(const CopyRow& row) const;

 private:
  void survey_memory(const Call& call, const Point& made);

  Definitions& definitions_;
  bool has_post_mortem_ = false;
  // Whether a hash can be trusted depends on all copies of the same host memory.
  bool has_hashes_ = false;
  // Memory that a stack allocated after it had freed as much, and memory that the host holds.
  IdFilter allocated_again_, host_backed_;
  // By a hash of the stack and the size.
  std::vector<int64_t> first_releases_ = std::vector<int64_t>(4096, INT64_MAX);
};

}  // namespace xfertrace::tables
