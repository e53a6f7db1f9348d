#include "tables/relay.h"

#include "tables/request.h"

namespace xfertrace::tables {
namespace {

constexpr size_t kFoundAtOnce = 8192;

// Where they are in `Found::bits`. The basis takes two.
enum Bit { kIsSkipped, kIsSampled, kMakesMemory, kBeginsCall, kWasAwaited, kBasis, kIndex = 8 };

}  // namespace

Relay::Relay(const Workspace& workspace, Commands& commands,
             std::function<std::unique_ptr<CopyTables>()> make_tables)
    : commands_(commands),
      make_tables_(std::move(make_tables)),
      found_(workspace, kFoundAtOnce, [this](std::span<const Found> batch) { take(batch); }) {}

void Relay::add(const CopyRow& row, uint64_t position, size_t index) {
  const Crossing& crossing = row.crossing;
  const Pace& pace = row.pace;
  const uint64_t bits = row.is_skipped << kIsSkipped | row.is_sampled << kIsSampled |
                        row.is_notable << kMakesMemory | pace.begins_call << kBeginsCall |
                        pace.was_last_awaited << kWasAwaited |
                        static_cast<uint64_t>(row.time_basis) << kBasis | index << kIndex;
  found_.add({position, bits, row.group, row.device_bytes, row.device_start, row.device_finish,
              row.host_ns, row.time_ns, row.wait_ns, row.device_ns, crossing.hidden,
              crossing.blocker_kind, crossing.blocker_kernel, crossing.blocker_group, pace.own,
              pace.allocating, pace.synchronising, pace.launches, pace.other_writes});
}

void Relay::Receiver::rebuild(CopyRow& row, const Found& found) {
  for (; position < found.position; ++position) call = &record_at<Call>(calls.next());
  describe_request(row, {*call, copies_after(*call)}, found.bits >> kIndex);
  const auto has = [&found](Bit bit) { return (found.bits >> bit & 1U) != 0; };
  row.group = found.group;
  row.device_bytes = found.device_bytes;
  row.device_start = found.device_start;
  row.device_finish = found.device_finish;
  row.host_ns = found.host_ns;
  row.time_ns = found.time_ns;
  row.wait_ns = found.wait_ns;
  row.device_ns = found.device_ns;
  row.time_basis = static_cast<TimeBasis>(found.bits >> kBasis & 3U);
  row.is_skipped = has(kIsSkipped);
  row.is_sampled = has(kIsSampled);
  row.is_notable = has(kMakesMemory);
  row.crossing = {.hidden = found.hidden,
                  .blocker_kind = found.blocker_kind,
                  .blocker_kernel = found.blocker_kernel,
                  .blocker_group = found.blocker_group};
  row.pace = {found.own,          found.allocating, found.synchronising, found.launches,
              found.other_writes, has(kBeginsCall), has(kWasAwaited)};
}

[[gnu::noinline]] Relay::Receiver& Relay::receiver() {
  if (!receiver_) receiver_ = std::make_unique<Receiver>(make_tables_(), commands_.bare_calls());
  return *receiver_;
}

[[gnu::flatten]] void Relay::take(std::span<const Found> batch) {
  Receiver& own = receiver();
  for (const Found& found : batch) {
    own.rebuild(own.tables->next_row(), found);
    own.tables->add();
  }
}

CopyTables& Relay::finish() {
  found_.finish();
  return *receiver().tables;
}

}  // namespace xfertrace::tables
