#include "tables/neighbours.h"

#include <utility>

namespace xfertrace::tables {
namespace {

OrNull idle_between(const CopyRow& before, const CopyRow& row) {
  if (row.device_start != kNull && before.device_finish != kNull) {
    return row.device_start - before.device_finish;
  }
  if (before.call.blocking != 0) return row.call.start - before.finish;
  return row.is_skipped != 0 || before.is_skipped != 0 ? kNull : 0;
}

// A loop with a fixed stride takes the same step twice, and that step is not its own size.
bool could_stride(const CopyRow& before, const CopyRow& row) {
  const Transfer& own = row.transfer;
  const int64_t bytes = row.copy.bytes;
  const bool is_one_piece = row.copy.height * row.copy.depth <= 1 && row.batch_item == kNull;
  return own.continues != 0 && row.stack == before.stack && bytes == before.copy.bytes &&
         is_one_piece && own.device_step != kNull &&
         std::min(own.host_step, own.device_step) >= bytes &&
         std::max(own.host_step, own.device_step) > bytes;
}

}  // namespace

void Neighbours::relate(Thread& thread, CopyRow& before, CopyRow& row) {
  Transfer& own = row.transfer;
  Transfer& earlier = before.transfer;
  own.continues =
      row.copy.is_download() == before.copy.is_download() && own.launches == earlier.launches;
  if (own.continues != 0) own.burst = earlier.burst;
  own.app_time_before_ns = earlier.app_time_after_ns = row.clock.app_time - before.clock.app_time;
  own.allocating_before = row.clock.allocating - before.clock.allocating;
  own.synchronising_before = row.clock.synchronising - before.clock.synchronising;
  own.host_step = row.copy.other_address() - before.copy.other_address();
  if (row.copy.device_memory() == before.copy.device_memory()) {
    own.device_step = row.copy.device_address() - before.copy.device_address();
  }
  own.idle_before = idle_between(before, row);
  own.bytes_before = before.copy.bytes;
  own.host_ns_before = before.host_ns;
  own.time_before = before.time_ns;

  const bool is_same_step = own.device_step != kNull && own.device_step == earlier.device_step &&
                            own.host_step == earlier.host_step;
  const OrNull group = could_stride(before, row) ? before.group : kNull;
  if (is_same_step) {
    earlier.stride_group = thread.stride_group;
    own.stride_group = group;
  }
  thread.stride_group = group;
}

void Neighbours::release(Thread& thread) {
  for (CopyRow* row : thread.held) {
    on_done_(*row);
    spare_.push_back(row);
  }
  thread.held.clear();
}

void Neighbours::add() {
  CopyRow& row = *next_row_;
  if (std::exchange(thread_id_, row.call.thread) != row.call.thread)
    thread_ = &threads_[thread_id_];
  Thread& thread = *thread_;
  row.transfer.launches = row.clock.launches;
  row.transfer.burst = row.copy.id;
  row.transfer.idle_before = 0;
  if (!thread.held.empty()) relate(thread, *thread.held.back(), row);
  if (row.clock.begins_call != 0) release(thread);
  thread.held.push_back(&row);
  if (spare_.empty()) spare_.push_back(&rows_.emplace_back());
  next_row_ = spare_.back();
  spare_.pop_back();
}

void Neighbours::finish() {
  for (auto& [id, thread] : threads_) release(thread);
}

}  // namespace xfertrace::tables
