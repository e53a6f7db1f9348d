#include "tables/call_sites.h"

#include <bit>
#include <utility>

namespace xfertrace::tables {
namespace {

// After this long without a call or work on the device, the program is taken to be idle, as a
// server is between requests.
constexpr int64_t kIdleAfterNs = 5'000'000;
// A turn with this many more bits than the median one, so about four times as long, is a break in
// the loop.
constexpr int64_t kBreakBits = 3;

OrNull device_start_of(const Command& command) {
  OrNull start = kNull;
  for (const Work& work : command.work) {
    if (work.untimed == 0) keep_least(start, work.start);
  }
  return start;
}

}  // namespace

CallSites::Site& CallSites::site_of(const Key& key) {
  Site* site = last_site_ != nullptr ? last_site_->next : nullptr;
  if (site == nullptr || site->key != key) {
    site = &sites_[key];
    site->key = key;
    if (last_site_ != nullptr) last_site_->next = site;
  }
  last_site_ = site;
  return *site;
}

void CallSites::count(const Command& command) {
  const Call& call = command.call;
  totals_.launches += call.kind.is_any(CallKind::KERNEL, CallKind::GRAPH) ? 1 : 0;
  totals_.waits += call.kind == CallKind::WAIT || call.blocking != 0 ? 1 : 0;
  for (const Copy& copy : command.copies) {
    totals_.downloads += copy.is_download() ? 1 : 0;
    if (copy.direction != Direction::HtoD) continue;
    ++totals_.uploads;
    const size_t target = HashOfWords{}(std::array{copy.target_memory, copy.target});
    totals_.loads += std::exchange(targets_[target % targets_.size()], target) != target ? 1 : 0;
  }
  busy_until_ = std::max(busy_until_, call.finish());
  for (const Work& work : command.work) {
    if (work.untimed == 0) busy_until_ = std::max(busy_until_, work.finish());
  }
}

void CallSites::end_turn(Site& site, const Call& call, OrNull device_start) const {
  SiteRow& row = site.row;
  const Totals& then = site.totals;
  row.launching_turns += totals_.launches > then.launches ? 1 : 0;
  row.uploading_turns += totals_.uploads > then.uploads ? 1 : 0;
  row.downloading_turns += totals_.downloads > then.downloads ? 1 : 0;
  row.waiting_turns += totals_.waits > then.waits ? 1 : 0;
  row.loading_turns += totals_.loads > then.loads ? 1 : 0;
  row.early_turns += site.device_start > call.start ? 1 : 0;
  const bool is_concurrent =
      call.thread != site.thread && totals_.thread_changes > then.thread_changes + 1;
  row.concurrent_turns += is_concurrent ? 1 : 0;

  // The first turn loads and compiles code, and would make a short loop look long.
  if (row.calls == 1) return;
  // A host that runs ahead makes its calls in bursts, and only the device shows the loop's pace.
  const bool is_timed = device_start != kNull && site.device_start != kNull;
  const int64_t length =
      std::max<int64_t>(is_timed ? device_start - site.device_start : call.start - row.last, 0);
  const int64_t bits = std::bit_width(static_cast<uint64_t>(length));
  auto bucket = std::ranges::find(site.buckets, bits, &Bucket::bits);
  if (bucket == site.buckets.end()) bucket = site.buckets.insert(bucket, {bits, 0, 0});
  ++bucket->turns;
  add_to(bucket->time, std::max<int64_t>(length - (totals_.idle_ns - then.idle_ns), 0));
}

void CallSites::add(const Command& command) {
  const Call& call = command.call;
  if (!call.has_succeeded() || (!call.queues_work() && call.kind != CallKind::WAIT)) return;
  if (busy_until_ != kNull) {
    totals_.idle_ns += std::max<int64_t>(call.start - busy_until_ - kIdleAfterNs, 0);
  }
  totals_.thread_changes += std::exchange(thread_, call.thread) != call.thread ? 1 : 0;

  const int64_t downloads = std::ranges::any_of(command.copies, &Copy::is_download) ? 1 : 0;
  Site& site = site_of({call.stack, call.kind.value, call.kernel, downloads});
  const OrNull device_start = device_start_of(command);
  if (site.row.calls > 0) {
    end_turn(site, call, device_start);
  } else {
    site.row = {.stack = call.stack,
                .kind = call.kind,
                .kernel = call.kernel,
                .downloads = downloads,
                .first = call.start};
  }
  if (!command.copies.empty()) {
    const Copy& copy = command.copies.front();
    const size_t addresses = HashOfWords{}(std::array{copy.source, copy.target});
    site.row.repeating_turns += std::exchange(site.addresses, addresses) == addresses ? 1 : 0;
  }
  ++site.row.calls;
  site.row.last = call.start;
  site.row.timed_calls += device_start != kNull ? 1 : 0;
  site.totals = totals_;
  site.device_start = device_start;
  site.thread = call.thread;
  count(command);
}

int64_t CallSites::looping_time(std::vector<Bucket> buckets) {
  std::ranges::sort(buckets, {}, &Bucket::bits);
  int64_t turns = 0;
  for (const Bucket& bucket : buckets) turns += bucket.turns;
  int64_t time = 0;
  int64_t shorter = 0;
  int64_t median_bits = 0;
  for (const Bucket& bucket : buckets) {
    if (2 * shorter < turns) median_bits = bucket.bits;
    if (bucket.bits >= median_bits + kBreakBits) break;
    shorter += bucket.turns;
    add_to(time, bucket.time);
  }
  return time;
}

std::vector<SiteRow> CallSites::rows(int64_t process) const {
  std::vector<SiteRow> found;
  for (const auto& [key, site] : sites_) {
    if (site.row.calls < 3) continue;
    SiteRow& row = found.emplace_back(site.row);
    row.process = process;
    const auto time = static_cast<double>(looping_time(site.buckets));
    row.looping_ns = rounded(time * ratio(row.calls - 1, row.calls - 2));
  }
  return found;
}

}  // namespace xfertrace::tables
