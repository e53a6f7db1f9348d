#include "tables/copy_tables.h"

namespace xfertrace::tables {

CopyTables::CopyTables(const Workspace& workspace, int64_t process, const Definitions& definitions,
                       Output& output)
    : definitions_(definitions),
      output_(output),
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
  row.clock.window = definitions_.windows.start_before(row.call.start);
  repeats_.add(row);
  neighbours_.add();
}

void CopyTables::finish(ProcessRow& stats, const std::function<void(double share)>& on_progress) {
  neighbours_.finish();
  contention_.finish();
  stats.untimed = untimed_;
  stats.unsampled = unsampled_;
  repeats_.finish(stats.process, output_, on_progress);
}

}  // namespace xfertrace::tables
