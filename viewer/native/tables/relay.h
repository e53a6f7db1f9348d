// Takes each copy from the sweep to `CopyTables`, which works on a thread of its own. Two cores may
// share no cache, and a whole row would then cost more to pass than that work does. So that thread
// reads the calls for itself, and is told only what the sweep has found.
#pragma once

#include <memory>

#include "storage/handover.h"
#include "tables/commands.h"
#include "tables/copy_tables.h"

namespace xfertrace::tables {

class Relay {
 public:
  Relay(const Workspace& workspace, Commands& commands,
        std::function<std::unique_ptr<CopyTables>()> make_tables);

  // In the order of their starts. The row's command is at that position, counted from 1.
  void add(const CopyRow& row, uint64_t position, size_t index);
  // Returns them once they have all rows.
  CopyTables& finish();

 private:
  // Whole cache lines, as a part of one is slow to write past the caches.
  struct alignas(64) Found {
    uint64_t position;
    // Its index in the call, and its flags.
    uint64_t bits;
    int64_t group, device_bytes, device_start, device_finish, host_ns, time_ns, wait_ns, device_ns;
    double hidden;
    int64_t blocker_kind, blocker_kernel, blocker_group;
    int64_t own, allocating, synchronising, launches, other_writes;
  };

  // It is made by its thread, whose memory shares no cache line with the sweep's.
  struct Receiver {
    Receiver(std::unique_ptr<CopyTables> tables, Runs& calls)
        : tables(std::move(tables)), calls(calls) {}

    std::unique_ptr<CopyTables> tables;
    Merge calls;
    uint64_t position = 0;
    const Call* call = nullptr;

    void rebuild(CopyRow& row, const Found& found);
  };

  Receiver& receiver();
  void take(std::span<const Found> batch);

  Commands& commands_;
  std::function<std::unique_ptr<CopyTables>()> make_tables_;
  std::unique_ptr<Receiver> receiver_;
  Handover<Found> found_;
};

}  // namespace xfertrace::tables
