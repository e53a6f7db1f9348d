#include "tables/crossing_totals.h"

namespace xfertrace::tables {
namespace {

// With more of the program's own code between them, two copies are not one piece of work.
constexpr int64_t kLongestGapToJoinNs = 1'000'000;

bool can_join(const CopyRow& row) {
  const Crossing& own = row.crossing;
  return own.continues != 0 && row.copy.bytes < kLargeCopyBytes &&
         own.bytes_before < kLargeCopyBytes && own.own_before < kLongestGapToJoinNs &&
         (own.host_step != 0 || own.device_step != 0);
}

KindRow::Key key_of(const CopyRow& row) {
  const Copy& copy = row.copy;
  const Crossing& own = row.crossing;
  const bool has_pitches = std::min(copy.source_pitch, copy.target_pitch) > 0;
  const bool is_step = own.stride_group != kNull;
  const bool joins = can_join(row);
  const bool is_alone = row.batch_item == kNull;
  return {.group = row.group,
          .bytes = copy.bytes,
          .faults = row.call.faults,
          .host_block = copy.is_download() ? copy.target_memory : copy.source_memory,
          .width = copy.width,
          .rows = copy.height * copy.depth,
          .pitch = has_pitches ? std::max(copy.source_pitch, copy.target_pitch) : 0,
          .segments = row.segments,
          .stride_group = own.stride_group,
          .host_step = is_step ? own.host_step : 0,
          .device_step = is_step ? own.device_step : 0,
          .can_join = joins,
          .is_adjacent =
              joins && own.host_step == own.bytes_before && own.device_step == own.bytes_before,
          .is_single = is_alone && row.in_graph == 0,
          .is_sound = row.time_basis != TimeBasis::kEstimated || (row.is_sampled != 0 && is_alone)};
}

}  // namespace

CrossingTotals::CrossingTotals(const Workspace& workspace, int64_t process, Output& output)
    : process_(process),
      output_(output),
      kinds_(workspace, [&output](const KindRow& row) { output.kinds.add(row); }),
      held_(workspace, [&output](const HeldRow& row) { output.held.add(row); }),
      times_(workspace, [&output](const TimeRow& row) { output.times.add(row); }),
      latencies_(workspace, [&output](const LatencyRow& row) { output.latencies.add(row); }) {}

int64_t CrossingTotals::number_of(const KindRow::Key& key) {
  KindRow& row = kinds_[key];
  if (row.kind == 0) row.kind = ++output_.kind_count;
  return row.kind;
}

[[gnu::noinline]] void CrossingTotals::add_held(const CopyRow& row) {
  const Crossing& own = row.crossing;
  HeldRow& sums = held_[{row.group, own.blocker_kind, own.blocker_kernel, own.blocker_group}];
  sums.process = process_;
  sums.copies += 1;
  add_to(sums.wait_ns, row.wait_ns);
  add_to(sums.time_ns, row.time_ns);
  add_to(sums.usable_ns, std::min(row.wait_ns, or_zero(own.own_after)));
}

void CrossingTotals::add(const CopyRow& row) {
  const int64_t wait = or_zero(row.wait_ns);
  if (wait > 0 && wait > row.time_ns) add_held(row);
  const bool shows_latency = row.device_ns != kNull && row.holds_thread();
  const TimeRow::Key time{number_of(key_of(row)), row.time_ns, wait};
  const LatencyRow::Key latency{row.group, shows_latency ? row.time_ns - row.device_ns : kNull};
  const Timed& timed =
      waiting_[waiting_count_++] = {.time = time,
                                    .start = row.call.start,
                                    .unexposed = row.crossing.unexposed,
                                    .exposed_if_awaited = row.crossing.exposed_if_awaited,
                                    .latency = latency,
                                    .time_hash = hash_of(time),
                                    .latency_hash = hash_of(latency)};
  times_.fetch_slot(timed.time_hash);
  latencies_.fetch_slot(timed.latency_hash);
  if (waiting_count_ == waiting_.size()) count_waiting();
}

[[gnu::flatten, gnu::noinline]] void CrossingTotals::count_waiting() {
  const std::span<const Timed> batch(waiting_.data(), std::exchange(waiting_count_, 0));
  for (const Timed& timed : batch) {
    times_.fetch_row(timed.time_hash);
    latencies_.fetch_row(timed.latency_hash);
  }
  for (const Timed& timed : batch) {
    if (timed.latency.time_ns != kNull) latencies_.at(timed.latency, timed.latency_hash).count += 1;
    TimeRow& row = times_.at(timed.time, timed.time_hash);
    row.start = row.copies++ == 0 ? timed.start : std::min(row.start, timed.start);
    row.unexposed += timed.unexposed;
    row.exposed_if_awaited += timed.exposed_if_awaited;
  }
}

void CrossingTotals::finish() {
  count_waiting();
  kinds_.flush();
  held_.flush();
  times_.flush();
  latencies_.flush();
}

}  // namespace xfertrace::tables
