#include "tables/link_contention.h"

#include <utility>

namespace xfertrace::tables {

[[gnu::noinline]] void LinkContention::Link::add_other(Edge edge) { others.push(edge); }

void LinkContention::Link::add(int64_t time, int64_t change) {
  if (!in_order.empty() && time < in_order.back().time) return add_other({time, change});
  Edge& edge = in_order.emplace_back();
  edge.time = time;
  edge.change = change;
}

void LinkContention::add(const CopyRow& row) {
  constexpr int64_t kPassedEvery = 256;
  if (++added_ % kPassedEvery == 0) pass(row.call.start - kEarliestLeadNs);
  if (std::exchange(device_, row.call.device) != row.call.device) {
    link_ = &links_[definitions_.link_of(device_)];
  }
  const bool uses_link = row.device_start != kNull && row.copy.direction != Direction::DtoD;
  if (uses_link) {
    link_->add(row.device_start, 1);
    link_->add(row.device_finish, -1);
  }
  if (row.time_ns + or_zero(row.wait_ns) > kLeastExcessNs &&
      row.time_basis != TimeBasis::kEstimated) {
    add_long(row, uses_link);
  }
}

[[gnu::noinline]] void LinkContention::add_long(const CopyRow& row, bool uses_link) {
  // The time of a graph's launch is charged to none of its nodes.
  const int64_t start = uses_link && row.in_graph != 0 ? row.device_start : row.call.start;
  const int64_t own = uses_link ? row.device_finish - std::max(row.device_start, start) : 0;
  spans_[row.copy.id] = {std::max<int64_t>(own, 0)};
  link_->add_other({start, 0, row.copy.id});
  link_->add_other({std::max({start, row.finish, row.device_finish}), 0, row.copy.id});
}

void LinkContention::pass(Link& link, int64_t until) {
  const auto cross = [&link](const Edge& edge) {
    link.busy += link.transfers * (edge.time - link.time);
    link.time = edge.time;
    link.transfers += edge.change;
  };
  auto next = link.in_order.begin() + link.passed;
  while (true) {
    const bool has_other = !link.others.empty() && link.others.top().time <= until;
    const int64_t last = has_other ? link.others.top().time : until;
    for (; next != link.in_order.end() && next->time <= last; ++next) cross(*next);
    if (!has_other) break;
    const Edge edge = link.others.top();
    link.others.pop();
    cross(edge);
    if (edge.change == 0) meet(link, edge.copy);
  }
  link.passed = next - link.in_order.begin();
  if (2 * link.passed < link.in_order.size()) return;
  link.in_order.erase(link.in_order.begin(), next);
  link.passed = 0;
}

void LinkContention::meet(const Link& link, int64_t copy) {
  Span& span = spans_[copy];
  if (!span.has_begun) {
    span = {span.base + link.busy, true};
    return;
  }
  if (link.busy - span.base > 0) output_.add(ContentionRow{process_, copy, link.busy - span.base});
  spans_.erase(copy);
}

[[gnu::noinline]] void LinkContention::pass(int64_t until) {
  for (auto& [id, link] : links_) pass(link, until);
}

}  // namespace xfertrace::tables
