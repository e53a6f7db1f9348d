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

// With a millisecond of the program's own code between them, two copies are not one piece of work.
bool can_join(const CopyRow& before, const CopyRow& row) {
  constexpr int64_t kLongestGapNs = 1'000'000;
  const Transfer& own = row.transfer;
  return own.continues != 0 && std::max(row.copy.bytes, before.copy.bytes) < kLargeCopyBytes &&
         own.app_time_before_ns < kLongestGapNs && (own.host_step != 0 || own.device_step != 0);
}

// One call can do the work of two only within one allocation on each side. The recorder does not
// see those of pageable memory, but an allocator's header parts any two of them. That leaves the
// pieces of separate blocks from `malloc` exactly the size of its chunks apart.
bool is_in_same_array(const CopyRow& before, const CopyRow& row) {
  const Copy& copy = row.copy;
  const int64_t host_memory = copy.is_download() ? copy.target_memory : copy.source_memory;
  const int64_t host_memory_before =
      copy.is_download() ? before.copy.target_memory : before.copy.source_memory;
  const int64_t chunk = std::max<int64_t>((copy.bytes + 8 + 15) & ~int64_t{15}, 32);
  return row.stack == before.stack && host_memory == host_memory_before &&
         row.transfer.device_step != kNull && (host_memory != 0 || row.transfer.host_step != chunk);
}

// A loop with a fixed stride takes the same step twice, and that step is not its own size.
bool could_stride(const CopyRow& before, const CopyRow& row) {
  const Transfer& own = row.transfer;
  const int64_t bytes = row.copy.bytes;
  const bool is_one_piece = row.copy.height * row.copy.depth <= 1 && row.batch_item == kNull;
  return own.continues != 0 && is_in_same_array(before, row) && bytes == before.copy.bytes &&
         is_one_piece && std::min(own.host_step, own.device_step) >= bytes &&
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
  own.host_step = row.copy.other_address() - before.copy.other_address();
  if (row.copy.device_memory() == before.copy.device_memory()) {
    own.device_step = row.copy.device_address() - before.copy.device_address();
  }
  own.idle_before = idle_between(before, row);
  own.bytes_before = before.copy.bytes;
  own.time_before = before.time_ns;
  own.can_join = can_join(before, row);
  own.is_adjacent = own.can_join != 0 && is_in_same_array(before, row) &&
                    own.host_step == before.copy.bytes && own.device_step == before.copy.bytes;
  own.may_stride = could_stride(before, row);

  const bool is_same_step = own.device_step != kNull && own.device_step == earlier.device_step &&
                            own.host_step == earlier.host_step;
  const OrNull group = own.may_stride != 0 ? before.group : kNull;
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
  if (!thread.held.empty() && thread.held.back()->clock.window == row.clock.window) {
    relate(thread, *thread.held.back(), row);
  }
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
