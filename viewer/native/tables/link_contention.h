// For how long other transfers used the link while a long copy went on.
#pragma once

#include <queue>
#include <unordered_map>

#include "tables/definitions.h"
#include "tables/output.h"

namespace xfertrace::tables {

class LinkContention {
 public:
  LinkContention(int64_t process, const Definitions& definitions, Output& output)
      : definitions_(definitions), output_(output), process_(process) {}

  // In the order of the calls' starts.
  void add(const CopyRow& row);
  void finish() { pass(INT64_MAX); }

 private:
  // Where a transfer begins or ends, or else a long copy's span.
  struct Edge {
    int64_t time;
    int64_t change;
    int64_t copy;

    bool operator>(const Edge& other) const { return time > other.time; }
  };
  struct Link {
    // Those to come. Most arrive in order, and so need no heap.
    std::vector<Edge> in_order;
    size_t passed = 0;
    std::priority_queue<Edge, std::vector<Edge>, std::greater<>> others;
    // Of those that have passed: the last one's time, and the transfers' count and sum there.
    int64_t time = 0, transfers = 0, busy = 0;

    void add(int64_t time, int64_t change);
    void add_other(Edge edge);
  };
  struct Span {
    // What the link's sum must pass for any of it to be another copy's.
    int64_t base;
    bool has_begun = false;
  };

  void add_long(const CopyRow& row, bool uses_link);
  // Nothing that is added later begins before then.
  void pass(int64_t until);
  void pass(Link& link, int64_t until);
  void meet(const Link& link, int64_t copy);

  const Definitions& definitions_;
  Output& output_;
  std::unordered_map<int64_t, Link> links_;
  std::unordered_map<int64_t, Span> spans_;
  int64_t process_;
  int64_t added_ = 0;
  // Of the last copy.
  int64_t device_ = -1;
  Link* link_ = nullptr;
};

}  // namespace xfertrace::tables
