#include "tables/notable.h"

namespace xfertrace::tables {

void Notable::survey_memory(const Call& call, const Point& made) {
  const auto [bytes, host_address] = made.values;
  if (host_address != 0 || call.kind == CallKind::PIN) host_backed_.add(made.place);
  if (call.kind != CallKind::ALLOCATE) return;
  int64_t& first = first_releases_[hash_of(std::array{call.stack, bytes}) % first_releases_.size()];
  // Times are kept negated, so that the last point is the first release.
  if (const Point* const release = definitions_.releases.latest(made.place, INT64_MAX)) {
    first = std::min(first, -release->place);
  }
  if (first < call.start) allocated_again_.add(made.place);
}

void Notable::survey(const Call& call) {
  if (definitions_.is_failure(call)) expect_post_mortem();
  has_hashes_ = has_hashes_ || call.hash != 0;
  definitions_.visit_made_memory(call, [&](const Point& made) { survey_memory(call, made); });
}

bool Notable::includes(const Call& call) {
  using enum pb::Call::Kind;
  const bool is_routine = call.kind.is_any(COPY, KERNEL, FILL, GRAPH, WAIT, EVENT) ||
                          (call.kind == ORDER && !definitions_.gate_names.contains(call.function));
  return !is_routine || has_post_mortem_ || definitions_.has_checks ||
         definitions_.makes_memory(call);
}

bool Notable::includes(const CopyRow& row) const {
  const Copy& copy = row.copy;
  const Crossing& own = row.crossing;
  const bool is_large = copy.bytes >= kLargeCopyBytes || own.bytes_before >= kLargeCopyBytes;
  const bool is_slow = row.time_ns + or_zero(row.wait_ns) > kLongCopyNs;
  const bool has_evidence = row.call.usage_counted != 0 || row.call.host_node_plus_one != 0;
  const bool is_near_allocation =
      or_zero(own.allocating_before) != 0 || allocated_again_.may_have(copy.device_memory());
  const bool may_cross =
      copy.direction == Direction::DtoD &&
      (host_backed_.may_have(copy.source_memory) || host_backed_.may_have(copy.target_memory));
  return is_large || is_slow || has_evidence || is_near_allocation || may_cross || has_hashes_ ||
         definitions_.has_checks;
}

}  // namespace xfertrace::tables
