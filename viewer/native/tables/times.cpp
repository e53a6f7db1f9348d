#include "tables/times.h"

namespace xfertrace::tables {
namespace {

constexpr int64_t kEarlyCopies = 4;
// A limit on the sums that are kept by size. With more, sizes hardly repeat, and a fitted line does
// as well.
constexpr size_t kMostKinds = size_t{1} << 18U;

std::array<int64_t, 4> kind_of(const CopyRow& row) {
  return {row.stack, row.copy.direction.value, row.copy.host_memory.value, row.copy.bytes};
}

}  // namespace

void Rates::add(const Call& call, const Copy& copy, const Match& match) {
  const bool is_seen_to_end =
      match.has_start() ||
      (call.blocking != 0 && copy.direction.is_any(Direction::HtoD, Direction::DtoH));
  if (!is_large(copy) || match.is_share || copy.is_inferred() || call.duration == 0 ||
      !is_seen_to_end) {
    return;
  }
  double& best = best_[{copy.direction.value, copy.host_memory.value}];
  best = std::max(best, ratio(copy.bytes, match.duration != 0 ? match.duration : call.duration));
}

[[gnu::noinline]] double Rates::of(const Copy& copy) const {
  // When the run has nothing to go by: PCIe 3 x16, and a modest GPU's own memory.
  constexpr double kLinkRate = 12;
  constexpr double kDeviceRate = 300;
  const auto seen = best_.find({copy.direction.value, copy.host_memory.value});
  if (seen != best_.end()) return seen->second;
  return copy.direction == Direction::DtoD ? kDeviceRate : kLinkRate;
}

void set_times(CopyRow& row, const Match& match, int64_t call_wait, AwaitedCopies::Gap gap,
               const Rates& rates) {
  const Call& call = row.call;
  const Copy& copy = row.copy;
  const auto in_gap = [gap](int64_t start, int64_t finish) {
    return std::max<int64_t>(std::min(finish, gap.finish) - std::max(start, gap.start), 0);
  };
  const double host = (call.duration - (gap.finish - gap.start)) * match.host_share;
  row.host_ns = rounded(host);
  row.wait_ns = row.device_ns = kNull;
  // CUDA's synchronous copies within a device return at once.
  const bool ends_in_call =
      copy.bytes == 0 || (copy.cause == Cause::MIGRATE && match.has_record) ||
      (call.blocking != 0 && !copy.direction.is_any(Direction::DtoD, Direction::PtoP));

  if (match.has_start()) {
    const double wait = (call_wait - in_gap(call.start, call.start + call_wait)) * match.host_share;
    const double on_device = match.duration * match.device_share;
    const int64_t both_from = std::max(call.start + call_wait, match.start);
    const int64_t both_until = std::min(call.finish(), match.finish);
    const int64_t in_both = both_until - both_from - in_gap(both_from, both_until);
    const double counted_twice =
        row.in_graph != 0 ? 0
                          : match.device_share * std::clamp<int64_t>(in_both, 0, match.duration);
    row.wait_ns = rounded(wait);
    row.device_ns = rounded(on_device);
    row.time_ns = rounded(host - wait + on_device - counted_twice);
    row.time_basis = TimeBasis::kMeasured;
  } else if (ends_in_call) {
    row.time_ns = row.host_ns;
    row.time_basis = TimeBasis::kHostOnly;
  } else {
    row.time_ns = rounded(std::max(host, copy.bytes / rates.of(copy)));
    row.time_basis = TimeBasis::kEstimated;
  }
  if (match.is_share || row.is_skipped != 0) row.time_basis = TimeBasis::kEstimated;
}

void Samples::Sums::add(const CopyRow& row, Tier own) {
  if (own > tier) *this = {own};
  const auto size = static_cast<double>(row.copy.bytes);
  count += 1;
  time += row.time_ns;
  host += row.host_ns;
  wait += row.wait_ns;
  overlapped_time += row.time_ns * row.transfer.kernel_overlap;
  bytes += size;
  bytes_squared += size * size;
  bytes_by_time += size * row.time_ns;
}

// Estimates a copy's time from its bytes, by a line through the samples' mean. The slope is the
// least-squares fit if their sizes differ, and otherwise follows from the run's best rate.
double Samples::Sums::time_for(const Copy& copy, const Rates& rates) const {
  const double spread = bytes_squared - (bytes * bytes / count);
  const bool sizes_differ = spread > 1e-4 * bytes_squared;
  const double slope =
      sizes_differ ? (bytes_by_time - (bytes * time / count)) / spread : 1 / rates.of(copy);
  // With a steeper line, a small copy would take a negative time.
  const double steepest = bytes > 0 ? time / bytes : slope;
  return (time / count) + (std::max(std::min(slope, steepest), 0.0) * (copy.bytes - bytes / count));
}

void Samples::add(const CopyRow& timed) {
  Site& site = sites_[{timed.stack, timed.copy.direction.value}];
  const Tier later = site.timed < kEarlyCopies ? Tier::kEarly : Tier::kSteady;
  const Tier tier = site.timed++ == 0 ? Tier::kFirst : later;
  site.sums.add(timed, tier);
  if (by_size_.size() < kMostKinds || by_size_.contains(kind_of(timed))) {
    by_size_[kind_of(timed)].add(timed, tier);
  }
}

[[gnu::noinline]] void Samples::estimate(CopyRow& skipped, const Rates& rates) const {
  const auto site = sites_.find({skipped.stack, skipped.copy.direction.value});
  if (site == sites_.end()) return;
  const auto same_size = by_size_.find(kind_of(skipped));
  const bool has_same_size = same_size != by_size_.end() && same_size->second.tier != Tier::kFirst;
  const Sums& sums = has_same_size ? same_size->second : site->second.sums;
  skipped.time_ns =
      rounded(has_same_size ? sums.time / sums.count : sums.time_for(skipped.copy, rates));
  // The mean wait could be longer than this call, so the samples' share of waiting is used.
  skipped.wait_ns = sums.wait > 0 ? rounded(skipped.host_ns * sums.wait / sums.host) : 0;
  if (sums.overlapped_time > 0) skipped.transfer.kernel_overlap = sums.overlapped_time / sums.time;
  skipped.is_sampled = 1;
}

}  // namespace xfertrace::tables
