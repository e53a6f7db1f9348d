#include "tables/repeats.h"

namespace xfertrace::tables {
namespace {

enum ComparisonBit : int64_t {
  kFollowsDownload = 1,
  kIsSameSource = 2,
  kHasHash = 4,
  kBothHaveHashes = 8,
  kIsSameHash = 16,
  kIsOverwritten = 32,
  kHasLaunched = 64,
};

}  // namespace

Repeats::Repeats(const Workspace& workspace)
    : open_streaks_(
          std::bit_floor(std::max<size_t>(workspace.buffer_bytes / 4 / sizeof(Streak), 1))),
      mask_(open_streaks_.size() - 1),
      streaks_(workspace) {}

Repeats::Range Repeats::range_of(const Copy& copy) {
  return {copy.device_memory(), copy.device_address(), copy.bytes, copy.device_layout};
}

Repeats::Use Repeats::use_of(const CopyRow& row) {
  const Copy& copy = row.copy;
  return {.is_compared = !copy.role.is_any(Role::DESCRIPTOR, Role::ARGUMENTS) && row.in_graph == 0,
          .is_download = copy.is_download(),
          .group_plus_one = row.group == kNull ? 0 : row.group + 1,
          .hash = row.call.evidence.hash,
          .host_address = row.array_address(),
          .launches = row.clock.launches,
          .other_writes = row.clock.other_writes,
          .window = row.clock.window};
}

void Repeats::add(const CopyRow& row) {
  const Copy& copy = row.copy;
  if (copy.height * copy.depth > 1) memory_with_rows_.insert(copy.device_memory());
  const Range range = range_of(copy);
  Streak& streak = open_streaks_[hash_of(range) & mask_];
  if (!are_same(streak.range, range) || !lengthen(streak, use_of(row))) begin_streak(streak, row);
}

Repeats::Comparison Repeats::compare(const Use& last, const Use& use) {
  const bool has_hashes = use.hash != 0 && last.hash != 0;
  const bool is_same_hash = has_hashes && use.hash == last.hash;
  const auto bit = [](ComparisonBit which, bool is_set) { return is_set ? int64_t{which} : 0; };
  const int64_t bits = bit(kFollowsDownload, last.is_download != 0) |
                       bit(kIsSameSource, use.host_address == last.host_address) |
                       bit(kHasHash, use.hash != 0) | bit(kBothHaveHashes, has_hashes) |
                       bit(kIsSameHash, is_same_hash) |
                       bit(kIsOverwritten, use.other_writes > last.other_writes) |
                       bit(kHasLaunched, use.launches > last.launches);
  return {use.group_plus_one - 1, bits};
}

// Returns false if the use needs a streak of its own.
bool Repeats::lengthen(Streak& streak, const Use& use) {
  if (use.is_compared == 0) return true;
  if (streak.first.is_compared == 0 || streak.first.window != use.window) return false;
  if (is_counted(use)) {
    const Use& last = streak.last.is_compared != 0 ? streak.last : streak.first;
    const Comparison comparison = compare(last, use);
    if (streak.copies > 0 && comparison != streak.comparison) return false;
    streak.comparison = comparison;
    ++streak.copies;
  }
  streak.last = use;
  return true;
}

[[gnu::noinline]] void Repeats::begin_streak(Streak& streak, const CopyRow& row) {
  if (streak.range.bytes != 0) streaks_.add(streak);
  streak = {range_of(row.copy), use_of(row)};
}

// On entry, `last` is the use before the streak. On return, it is the streak's last use.
void Repeats::add_to_counts(const Streak& streak, std::optional<Use>& last) {
  const Use& first = streak.first;
  if (first.is_compared == 0) return;
  if (last && last->window == first.window && is_counted(first)) ++counts_[compare(*last, first)];
  if (streak.copies > 0) counts_[streak.comparison] += streak.copies;
  last = streak.last.is_compared != 0 ? streak.last : first;
}

void Repeats::write(const Range& range, bool has_overlap, int64_t process, Output& output) {
  for (const auto& [comparison, copies] : counts_) {
    const auto has = [bits = comparison.bits](ComparisonBit bit) { return (bits & bit) != 0; };
    int64_t bytes = 0;
    if (__builtin_mul_overflow(range.bytes, copies, &bytes)) bytes = INT64_MAX;
    output.add(RepeatRow{.process = process,
                         .group = comparison.group,
                         .device_memory = range.memory,
                         .follows_download = has(kFollowsDownload),
                         .is_same_source = has(kIsSameSource),
                         .has_hash = has(kHasHash),
                         .is_same_hash = has(kBothHaveHashes) ? has(kIsSameHash) : kNull,
                         .is_overwritten = has_overlap || has(kIsOverwritten),
                         .has_launched = has(kHasLaunched),
                         .copies = copies,
                         .bytes = bytes});
  }
  counts_.clear();
}

void Repeats::finish(int64_t process, Output& output,
                     const std::function<void(double share)>& on_progress) {
  for (const Streak& streak : open_streaks_) {
    if (streak.range.bytes != 0) streaks_.add(streak);
  }
  int64_t count = 0;
  // Where the ranges so far of the current memory end.
  std::optional<int64_t> reach;
  for (const Streak* streak = streaks_.next(); streak != nullptr;) {
    const Range range = streak->range;
    std::optional<Use> last;
    for (; streak != nullptr && are_same(streak->range, range); streak = streaks_.next()) {
      if (++count % 1024 == 0) on_progress(ratio(count, streaks_.size()));
      add_to_counts(*streak, last);
    }

    // If a range overlaps another one of its block, copies to that one may have overwritten it.
    const int64_t end = range.address + range.bytes;
    const bool has_next = streak != nullptr && streak->range.memory == range.memory;
    const bool has_overlap = (has_next && end > streak->range.address) || range.address < reach ||
                             ((has_next || reach) && memory_with_rows_.contains(range.memory));
    reach = std::max(reach.value_or(INT64_MIN), end);
    if (!has_next) reach.reset();
    write(range, has_overlap, process, output);
  }
}

}  // namespace xfertrace::tables
