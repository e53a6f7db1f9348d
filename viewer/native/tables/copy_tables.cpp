#include "tables/copy_tables.h"

namespace xfertrace::tables {
namespace {

// Works out how much of a transfer's time delays the run. Time in which a kernel also ran does not.
// Time after the call has returned does so only as far as the host then waited.
void set_exposure(CopyRow& row) {
  const bool holds_thread = row.holds_thread() || row.time_ns == 0;
  const double in_call =
      holds_thread ? 1 : std::min(ratio(row.host_ns - or_zero(row.wait_ns), row.time_ns), 1.0);
  const double shown = 1 - row.transfer.kernel_overlap;
  row.transfer.unexposed = unless_zero(1 - (shown * in_call));
  row.transfer.exposed_if_awaited = unless_zero(shown * (1 - in_call));
}

}  // namespace

CopyTables::CopyTables(const Workspace& workspace, int64_t process, const Definitions& definitions,
                       Output& output)
    : output_(output),
      neighbours_([this](CopyRow& row) { write(row); }),
      repeats_(workspace),
      contention_(process, definitions, output) {}

[[gnu::flatten, gnu::noinline]] void CopyTables::write(CopyRow& row) {
  if (row.group == kNull) return;
  if (row.device_start == kNull && row.copy.bytes > 0 &&
      !row.copy.cause.is_any(Cause::CREATE, Cause::MIGRATE)) {
    ++(row.is_sampled != 0 ? unsampled_ : untimed_);
  }
  output_.add(row);
}

void CopyTables::add() {
  CopyRow& row = next_row();
  contention_.add(row);
  if (row.is_transfer == 0) return write(row);
  set_exposure(row);
  outlasting_ += std::max<int64_t>(row.time_ns - row.host_ns + or_zero(row.wait_ns), 0) *
                 (1 - row.transfer.kernel_overlap);
  repeats_.add(row);
  neighbours_.add();
}

void CopyTables::finish(ProcessRow& stats, double synchronising,
                        const std::function<void(double share)>& on_progress) {
  neighbours_.finish();
  contention_.finish();
  stats.untimed = untimed_;
  stats.unsampled = unsampled_;
  stats.awaited_share = outlasting_ > 0 ? std::min(synchronising / outlasting_, 1.0) : 1;
  repeats_.finish(stats, output_, on_progress);
}

}  // namespace xfertrace::tables
