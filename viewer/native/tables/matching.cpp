#include "tables/matching.h"

#include <map>
#include <set>

namespace xfertrace::tables {
namespace {

// Faster than any link between a host and a device, in bytes a nanosecond (GB/s).
constexpr double kImpossibleRate = 500;

// The sums of some copies and of the records that belong to them. Bundles by direction exist
// because a batch gets one record for several copies, and because the driver renumbers the nodes of
// a child graph.
struct Bundle {
  int64_t copies = 0, asked_bytes = 0, records = 0, timed_records = 0, device_bytes = 0;
  int64_t start = INT64_MAX, finish = INT64_MIN, duration = 0;

  void add(const Copy& copy) {
    ++copies;
    add_to(asked_bytes, copy.bytes);
  }

  void add(const Work& work) {
    ++records;
    add_to(device_bytes, work.bytes);
    if (work.untimed != 0) return;
    ++timed_records;
    start = std::min(start, work.start);
    finish = std::max(finish, work.finish());
    add_to(duration, work.duration);
  }

  [[nodiscard]] bool is_matched() const { return copies > 0 && device_bytes <= asked_bytes; }

  void describe(const Copy& copy, Match& match) const {
    match.has_record = records > 0;
    match.start = timed_records > 0 && timed_records == records ? start : kNull;
    match.finish = timed_records > 0 ? finish : kNull;
    match.duration = duration;
    match.device_bytes = copies == 1 ? device_bytes : 0;
    match.is_share = records > 0 && copies > 1;
    match.device_share = 1;
    if (!match.is_share) return;
    match.device_share = asked_bytes > 0 ? ratio(copy.bytes, asked_bytes) : ratio(1, copies);
  }
};

bool is_copy(const Work& work) { return work.kind == WorkKind::COPY; }

std::set<int64_t> shared_nodes(const Command& command) {
  std::set<int64_t> asked;
  std::set<int64_t> shared;
  for (const Copy& copy : command.copies) {
    if (copy.graph_node != 0) asked.insert(copy.graph_node);
  }
  for (const Work& work : command.work) {
    if (is_copy(work) && asked.contains(work.graph_node)) shared.insert(work.graph_node);
  }
  return shared;
}

int64_t match_several(const Command& command, std::vector<Match>& matches) {
  const std::set<int64_t> nodes = shared_nodes(command);
  std::map<std::pair<int64_t, int64_t>, Bundle> bundles;
  const auto bundle_of = [&](int64_t node, int64_t direction) -> Bundle& {
    return nodes.contains(node) ? bundles[{node, 0}] : bundles[{0, direction}];
  };
  for (const Copy& copy : command.copies)
    bundle_of(copy.graph_node, copy.direction.value).add(copy);
  for (const Work& work : command.work) {
    if (is_copy(work)) bundle_of(work.graph_node, work.direction).add(work);
  }
  for (size_t index = 0; index < matches.size(); ++index) {
    const Copy& copy = command.copies[index];
    const Bundle& bundle = bundle_of(copy.graph_node, copy.direction.value);
    if (bundle.is_matched()) bundle.describe(copy, matches[index]);
  }
  int64_t unmatched = 0;
  for (const auto& [key, bundle] : bundles) unmatched += bundle.is_matched() ? 0 : bundle.records;
  return unmatched;
}

// A map, unmap or migration that was too quick for its bytes cannot have moved them. The call's
// duration counts too, because NVIDIA's driver migrates inside the call, and gives no times for a
// command with no work.
bool moved_nothing(const Call& call, const Copy& copy, const Match& match, int64_t bytes) {
  if (copy.needless != 0 || !copy.is_inferred()) return copy.needless != 0;
  const int64_t time = copy.cause != Cause::MIGRATE && match.has_start()
                           ? match.duration
                           : std::max(call.duration, match.duration);
  return match.has_record && static_cast<double>(bytes) > kImpossibleRate * time;
}

void match_one(const Command& command, Match& match) {
  const Copy& copy = command.copies[0];
  Bundle bundle;
  bundle.add(copy);
  for (const Work& work : command.work) {
    if (is_copy(work)) bundle.add(work);
  }
  bundle.describe(copy, match);
  match.host_share = 1;
  match.moved_nothing = moved_nothing(command.call, copy, match, copy.bytes);
}

[[gnu::noinline]] int64_t match_any(const Command& command, std::vector<Match>& matches) {
  matches.assign(command.call.has_succeeded() ? command.copies.size() : 0, {});
  if (matches.empty()) return std::ranges::count_if(command.work, is_copy);

  Bundle whole;
  for (const Copy& copy : command.copies) whole.add(copy);
  const int64_t unmatched = match_several(command, matches);
  for (size_t index = 0; index < matches.size(); ++index) {
    const Copy& copy = command.copies[index];
    Match& match = matches[index];
    match.is_share = match.is_share || command.is_batch();
    // The time of a graph's launch is charged to none of its nodes.
    if (command.is_graph()) match.host_share = 0;
    if (command.is_batch()) {
      match.host_share =
          whole.asked_bytes > 0 ? ratio(copy.bytes, whole.asked_bytes) : ratio(1, whole.copies);
    }
    match.moved_nothing = moved_nothing(command.call, copy, match, whole.asked_bytes);
  }
  return unmatched;
}

}  // namespace

int64_t match_copies(const Command& command, std::vector<Match>& matches) {
  // Nearly every command is of this kind.
  if (command.copies.size() == 1 && command.call.has_succeeded() && !command.is_graph()) {
    if (matches.size() != 1) matches.resize(1);
    match_one(command, matches[0]);
    return 0;
  }
  if (!command.copies.empty()) return match_any(command, matches);
  matches.clear();
  return std::ranges::count_if(command.work, is_copy);
}

}  // namespace xfertrace::tables
