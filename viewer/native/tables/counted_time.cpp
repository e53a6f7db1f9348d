#include "tables/counted_time.h"

#include <utility>

namespace xfertrace::tables {

CountedTime::CountedTime(Filter filter, Decoder& decoder, const Windows& windows)
    : filter_(std::move(filter)), windows_(windows) {
  if (!filter_.ranges) return;
  std::ranges::sort(*filter_.ranges);
  decoder.observe("ranges", [this](const Table& row, int64_t) {
    using enum pb::Range::Field;
    Spans& own = by_thread_[row[thread]];
    if (std::ranges::binary_search(*filter_.ranges, row[name])) {
      own.emplace_back(row[start], row[start] + row[duration]);
    }
  });
}

void CountedTime::merge(Spans& spans) {
  std::ranges::sort(spans);
  Spans merged;
  for (const auto& [start, finish] : spans) {
    if (merged.empty() || start > merged.back().second) merged.emplace_back(start, finish);
    merged.back().second = std::max(merged.back().second, finish);
  }
  spans = std::move(merged);
}

CountedTime::Spans CountedTime::intersection(const Spans& some, const Spans& others) {
  Spans common;
  for (auto one = some.begin(), other = others.begin();
       one != some.end() && other != others.end();) {
    const int64_t start = std::max(one->first, other->first);
    const int64_t finish = std::min(one->second, other->second);
    if (start < finish) common.emplace_back(start, finish);
    ++(one->second < other->second ? one : other);
  }
  return common;
}

bool CountedTime::is_in(const Spans& spans, int64_t time) {
  const auto next = std::ranges::upper_bound(spans, time, {}, &Spans::value_type::first);
  return next != spans.begin() && time < std::prev(next)->second;
}

void CountedTime::end_of_file() {
  spans_ = intersection({{filter_.start, filter_.end}}, {{0, INT64_MAX}});
  if (windows_.are_used()) {
    spans_ = intersection(spans_, Spans(windows_.all().begin(), windows_.all().end()));
  }
  if (!filter_.ranges) return;
  Spans of_any_thread;
  for (auto& [thread, own] : by_thread_) {
    merge(own);
    of_any_thread.insert(of_any_thread.end(), own.begin(), own.end());
  }
  merge(of_any_thread);
  spans_ = intersection(spans_, of_any_thread);
}

bool CountedTime::contains(int64_t time) const { return is_in(spans_, time); }

int64_t CountedTime::unbroken_until(int64_t time) const {
  const auto next = std::ranges::upper_bound(spans_, time, {}, &Spans::value_type::first);
  return next == spans_.begin() ? 0 : time - std::prev(next)->first;
}

// A framework's own threads, such as PyTorch's for the backward pass, work for the thread that has
// the range open. So only a thread with ranges of its own is held to those. A range that was
// started rather than pushed belongs to every thread, and `call.range` then has it.
bool CountedTime::is_in_range(const Call& call) const {
  if (!filter_.ranges) return true;
  const auto own = by_thread_.find(call.thread);
  return own == by_thread_.end() || is_in(own->second, call.start) ||
         std::ranges::binary_search(*filter_.ranges, call.range);
}

bool CountedTime::keeps(const Call& call, int64_t device) const {
  return contains(call.start) && is_in_range(call) &&
         (!filter_.devices || std::ranges::count(*filter_.devices, device) > 0);
}

std::vector<CountedRow> CountedTime::rows(int64_t process) const {
  std::vector<CountedRow> found;
  int64_t before = 0;
  for (const auto& [start, finish] : spans_) {
    found.push_back({process, start, finish, before});
    before += finish - start;
  }
  return found;
}

}  // namespace xfertrace::tables
