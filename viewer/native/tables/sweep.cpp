#include "tables/sweep.h"

#include <utility>

#include "tables/request.h"

namespace xfertrace::tables {
namespace {

// A shorter sleep may well be part of a step, as a wait for a data loader is.
constexpr int64_t kLongSleepNs = 1'000'000'000;

}  // namespace

Sweep::Sweep(const Workspace& workspace, int64_t process, Filter filter, Decoder& decoder,
             Definitions& definitions, Output& output)
    : counted_(std::move(filter), decoder, definitions.windows),
      definitions_(definitions),
      output_(output),
      awaited_(workspace, definitions),
      host_work_(workspace, decoder, definitions),
      kernel_spans_(workspace),
      events_(workspace),
      groups_(workspace, definitions, output),
      copies_(workspace, process, definitions, output) {
  stats_.process = process;
}

bool Sweep::keeps(const Call& call, const Copy& copy) const {
  const auto keeps_on = [&](int64_t device) { return counted_.keeps(call, device); };
  return keeps_on(call.device) || (copy.direction == Direction::PtoP &&
                                   (keeps_on(copy.source_device) || keeps_on(copy.target_device)));
}

void Sweep::touch(int64_t memory) {
  int64_t& recent = recently_touched_[static_cast<uint64_t>(memory) % recently_touched_.size()];
  if (memory == 0 || std::exchange(recent, memory) == memory) return;
  output_.add(TouchRow{stats_.process, memory});
}

// The OpenCL loader or a callback can make one call inside another, whose time then includes it.
int64_t Sweep::outermost_time_of(const Call& call) {
  using enum pb::Call::Kind;
  if (call.has_returned == 0 || call.queues_work() || call.kind.is_any(ORDER, EVENT, EXPOSE)) {
    return 0;
  }
  int64_t& outer_end = outer_call_ends_[call.thread];
  const bool is_nested = call.start < outer_end;
  outer_end = std::max(outer_end, call.finish());
  return is_nested ? 0 : call.duration;
}

void Sweep::add_call(const Command& command, bool is_kept) {
  const Call& call = command.call;
  const bool has_returned = call.has_returned != 0;
  const bool is_joined = awaited_.is_joined_wait();
  output_.add(CallRow{.process = stats_.process,
                      .call = call,
                      .finish = has_returned ? call.finish() : kNull,
                      .result = has_returned ? call.result : kNull,
                      .error = has_returned ? call.error : kNull,
                      .correlation = unless_zero(call.correlation),
                      .event = unless_zero(call.event),
                      .downloads = std::ranges::any_of(command.copies, &Copy::is_download),
                      .is_failure = definitions_.is_failure(call),
                      .is_kept = is_kept,
                      .timing_span = definitions_.timing_span_at(call.start),
                      .is_joined = is_joined,
                      .outermost_ns = is_kept && !is_joined ? outermost_time_of(call) : 0,
                      .chain = order_->chain_of(command)});
  order_->write(command, stats_.process, output_);
  for (const Work& work : command.work) {
    if (work.kind == WorkKind::COPY) continue;
    const bool is_timed = work.untimed == 0;
    output_.add(WorkRow{stats_.process, call.id, work.kind, work.kernel, work.bytes,
                        is_timed ? work.start : kNull, is_timed ? work.finish() : kNull});
  }
  if (is_kept) add_to_work(command);
  stats_.last_time = std::max(stats_.last_time, call.finish());
}

// Must come before `last_time` takes in the call.
void Sweep::add_to_work(const Command& command) {
  const Call& call = command.call;
  if (call.asleep >= kLongSleepNs && stats_.work_start != kNull) {
    const int64_t quiet = call.start - std::max(stats_.last_time, stats_.work_finish);
    const int64_t slept = std::min({call.asleep, quiet, counted_.unbroken_until(call.start)});
    if (slept >= kLongSleepNs) add_to(slept_ns_, slept);
  }
  if (!call.queues_work()) return;
  add_to(stats_.idle_ns, std::exchange(slept_ns_, 0));
  keep_least(stats_.work_start, call.start);
  stats_.work_finish = std::max(stats_.work_finish, call.finish());
  for (const Work& work : command.work) {
    if (work.untimed == 0) stats_.work_finish = std::max(stats_.work_finish, work.finish());
  }
}

void Sweep::survey(const Command& command) {
  const Call& call = command.call;
  if (call.is_stall != 0) return;
  groups_.survey(command);
  events_.survey(command);
  kernel_spans_.survey(command);
  if (std::ranges::none_of(command.copies, Rates::is_large)) return;
  match_copies(command, matches_);
  for (size_t index = 0; index < matches_.size(); ++index) {
    rates_.add(call, command.copies[index], matches_[index]);
  }
}

// A record that belongs to no call has no known device, so a filter by device keeps it.
void Sweep::add_unclaimed(const Work& work) {
  // The device also reports copies that were called just before a window, or just after it.
  if (definitions_.windows.are_used()) return;
  const bool is_outside = work.untimed == 0 && !counted_.contains(work.start);
  stats_.unmatched += work.kind == WorkKind::COPY && !is_outside ? 1 : 0;
}

void Sweep::end_survey() {
  kernel_spans_.merge(stats_.process, output_);
  counted_.end_of_file();
  for (const CountedRow& row : counted_.rows(stats_.process)) output_.add(row);
}

void Sweep::begin_pass() {
  order_ = std::make_unique<StreamOrder>(definitions_, events_.awaited);
  waits_ = std::make_unique<Waits>(definitions_, events_, *order_);
  steps_ = std::make_unique<StepWriter>(definitions_, *order_, output_.steps);
}

// Fills in the row of one of the command's copies, and sets `wait_`. Returns false, and leaves the
// row alone, if the copy moved nothing.
bool Sweep::describe(CopyRow& row, const Command& command, size_t index) {
  const Call& call = command.call;
  const Copy& copy = command.copies[index];
  const Match& match = matches_[index];
  const int64_t call_wait = match.has_start() ? waits_->wait_of(command, copy, match) : 0;
  wait_ = call_wait * match.host_share;
  if (match.moved_nothing) return false;

  row.process = stats_.process;
  describe_request(row, command, index);
  row.device_bytes = unless_zero(match.device_bytes);
  row.device_start = match.start;
  row.device_finish = match.finish;
  row.is_skipped = command.work.empty() && copy.cause == Cause::REQUEST && copy.bytes > 0 &&
                   definitions_.is_sampling(call);
  row.is_sampled = 0;
  row.transfer = {};
  set_times(row, match, call_wait, awaited_.gap(), rates_);
  if (awaited_.gap().finish != 0) wait_ = static_cast<double>(or_zero(row.wait_ns));
  if (match.has_start() && row.device_finish > row.device_start) {
    const int64_t beside_kernels = kernel_spans_.time_before(call.device, row.device_finish) -
                                   kernel_spans_.time_before(call.device, row.device_start);
    row.transfer.kernel_overlap =
        unless_zero(ratio(beside_kernels, row.device_finish - row.device_start));
  }
  return true;
}

void Sweep::sample(const Command& recorded) {
  if (recorded.call.is_stall != 0) return;
  const Command command = awaited_.joined(recorded);
  match_copies(command, matches_);
  order_->begin(recorded);
  waits_->begin(command);
  bool is_skipped = false;
  CopyRow& row = copies_.next_row();
  for (size_t index = 0; index < matches_.size(); ++index) {
    if (!describe(row, command, index)) continue;
    if (row.device_ns != kNull && row.copy.cause == Cause::REQUEST) samples_.add(row);
    is_skipped = is_skipped || row.is_skipped != 0;
  }
  waits_->end(command, kNull, is_skipped);
}

void Sweep::add_transfer(CopyRow& row) {
  threads_.describe(row.clock);
  const int64_t wait = or_zero(row.wait_ns);
  if (wait <= 0) return;
  const Blocker blocker = waits_->blocker();
  if (blocker.finish <= row.call.start + (wait / 2)) return;
  row.transfer.blocker_kind = blocker.kind;
  row.transfer.blocker_kernel = blocker.kernel;
  row.transfer.blocker_group = blocker.group;
}

// Completes the row of a copy that moved data.
void Sweep::add_copy(CopyRow& row, bool is_kept) {
  if (row.is_skipped != 0) {
    samples_.estimate(row, rates_);
    wait_ = static_cast<double>(or_zero(row.wait_ns));
  }
  host_work_.describe(row);
  touch(row.staged.memory);
  if (is_kept) {
    add_to(stats_.copying_ns, std::max(row.host_ns, row.time_ns));
    add_to(stats_.copying_ns, or_zero(row.staged.staging_ns));
  }
  row.group = kNull;
  if (is_kept) groups_.add(row);
  if (row.is_transfer != 0) add_transfer(row);
}

[[gnu::flatten]] void Sweep::tabulate(const Command& recorded) {
  const Command command = awaited_.joined(recorded);
  const Call& call = command.call;
  if (!awaited_.is_joined_wait()) threads_.begin(command);
  if (call.is_stall != 0) return steps_->add_stall(call);
  const bool is_call_kept = counted_.keeps(call, call.device);
  const bool is_kept = is_call_kept || std::ranges::any_of(command.copies, [&](const Copy& copy) {
                         return keeps(call, copy);
                       });
  order_->begin(recorded);
  add_call(recorded, is_kept);
  if (is_kept) sites_.add(recorded);
  const int64_t unmatched = match_copies(command, matches_);
  stats_.unmatched += is_kept ? unmatched : 0;
  waits_->begin(command);
  OrNull group = kNull;
  bool has_step = false;
  const auto add_step = [&](CopyRow* row) {
    if (!std::exchange(has_step, true))
      steps_->add(recorded, row, is_kept, awaited_.is_joined_wait());
  };
  bool is_skipped = false;
  for (size_t index = 0; index < matches_.size(); ++index) {
    const Copy& copy = command.copies[index];
    touch(copy.source_memory);
    touch(copy.target_memory);
    const bool keeps_copy = is_call_kept || keeps(call, copy);
    CopyRow& row = copies_.next_row();
    if (describe(row, command, index)) {
      add_copy(row, keeps_copy);
      if (group == kNull) group = row.group;
      is_skipped = is_skipped || row.is_skipped != 0;
      copies_.add();
      add_step(&row);
    } else {
      stats_.idle_commands += keeps_copy ? 1 : 0;
    }
    waited_ += keeps_copy ? wait_ : 0;
  }
  add_step(nullptr);
  waits_->end(command, group, is_skipped);
}

ProcessRow Sweep::finish(const std::function<void(double share)>& on_progress) {
  groups_.finish();
  for (const SiteRow& row : sites_.rows(stats_.process)) output_.add(row);
  steps_->finish(stats_);
  stats_.waited_ns = rounded(waited_);
  copies_.finish(stats_, on_progress);
  return stats_;
}

}  // namespace xfertrace::tables
