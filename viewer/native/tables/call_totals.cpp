#include "tables/call_totals.h"

namespace xfertrace::tables {

void CallTotals::add(const Call& call) {
  if (call.start >= until_) {
    const std::set<int64_t>& starts = definitions_.span_starts;
    const auto next = starts.upper_bound(call.start);
    since_ = next == starts.begin() ? -1 : *std::prev(next);
    until_ = next == starts.end() ? INT64_MAX : *next;
  }
  const CallTotalRow::Key key{call.device, call.kind.value, since_};
  if (latest_ == nullptr || !are_same(latest_->key, key)) latest_ = &rows_[key];
  CallTotalRow& row = *latest_;
  row.process = process_;
  row.calls += 1;
  row.succeeded += call.has_succeeded() ? 1 : 0;
  using enum pb::Call::Kind;
  if (call.kind == COPY || call.has_returned == 0) return;
  if (call.kind == KERNEL) {
    LaunchRow& launch = launches_[{call.duration}];
    launch.process = process_;
    launch.count += 1;
  }
  if (call.kind.is_any(KERNEL, FILL, GRAPH, ORDER, EVENT, EXPOSE)) return;
  int64_t& busy_until = busy_until_[call.thread];
  if (call.start >= busy_until) add_to(row.time_ns, call.duration);
  busy_until = std::max(busy_until, call.finish());
}

}  // namespace xfertrace::tables
