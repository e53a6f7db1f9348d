// For each long copy, how long other copies used the same link while it went on. This is a sweep
// line over the copies' starts and ends on the device. It keeps the total time of all copies on a
// link so far, and a long copy's result is the growth of that total over its span, less its own
// time.
#pragma once

#include <queue>
#include <unordered_map>

#include "tables/definitions.h"
#include "tables/output.h"

namespace xfertrace::tables {

// An outlier takes at least this much longer than its equal copies do. Only outliers need this
// table, so no shorter copy counts as long. model/rules.sql gets the figure from here.
inline constexpr int64_t kLeastExcessNs = 100'000;

class LinkContention {
 public:
  LinkContention(int64_t process, const Definitions& definitions, Output& output)
      : definitions_(definitions), output_(output), process_(process) {}

  // In the order of the calls' starts.
  void add(const CopyRow& row);
  void finish() { pass(INT64_MAX); }

 private:
  // The start (`change` is 1) or end (-1) of a copy on the link, or else (0) the start or end of a
  // long copy's span.
  struct Edge {
    int64_t time;
    int64_t change;
    int64_t copy;

    bool operator>(const Edge& other) const { return time > other.time; }
  };
  struct Link {
    // The edges that the sweep line has not passed yet. Most arrive in order, and only the others
    // go to the heap.
    std::vector<Edge> in_order;
    size_t passed = 0;
    std::priority_queue<Edge, std::vector<Edge>, std::greater<>> others;
    // The time of the last edge passed, the number of copies under way then, and the total time of
    // all copies until then.
    int64_t time = 0, transfers = 0, busy = 0;

    void add(int64_t time, int64_t change);
    void add_other(Edge edge);
  };
  struct Span {
    // The long copy's own time on the link, plus the link's total at the span's start once that has
    // been passed.
    int64_t base;
    bool has_begun = false;
  };

  void add_long(const CopyRow& row, bool uses_link);
  // Moves the sweep line to a time before which no copy that is added later can begin.
  void pass(int64_t until);
  void pass(Link& link, int64_t until);
  void meet(const Link& link, int64_t copy);

  const Definitions& definitions_;
  Output& output_;
  std::unordered_map<int64_t, Link> links_;
  std::unordered_map<int64_t, Span> spans_;
  int64_t process_;
  int64_t added_ = 0;
  // The previous copy's device and link.
  int64_t device_ = -1;
  Link* link_ = nullptr;
};

}  // namespace xfertrace::tables
