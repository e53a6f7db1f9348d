#include "tables/repeats.h"

namespace xfertrace::tables {
namespace {

enum FactBit : int64_t {
  kFollowsDownload = 1,
  kIsSameSource = 2,
  kHasHash = 4,
  kBothHaveHashes = 8,
  kIsSameHash = 16,
  kIsOverwritten = 32,
  kHasLaunched = 64,
};

}  // namespace

void Repeats::Exposure::add(const Use& use, double weight) {
  add({(1 - use.unexposed) * weight, use.exposed_if_awaited * weight});
}

void Repeats::Exposure::add(const Exposure& other) {
  sure += other.sure;
  if_awaited += other.if_awaited;
}

double Repeats::Exposure::of(const TallyRow& tally) const {
  return sure + (if_awaited * tally.awaited_share);
}

void Repeats::Sums::add(const Use& last, const Use& use) {
  copies += 1;
  exposure.add(use, 1);
  exposed_ns.add(use, static_cast<double>(use.time_ns));
  last_exposed_ns.add(last, static_cast<double>(last.time_ns));
}

void Repeats::Sums::add(const Sums& other) {
  copies += other.copies;
  exposure.add(other.exposure);
  exposed_ns.add(other.exposed_ns);
  last_exposed_ns.add(other.last_exposed_ns);
}

Repeats::Repeats(const Workspace& workspace)
    : at_hand_(std::bit_floor(std::max<size_t>(workspace.buffer_bytes / 4 / sizeof(Chain), 1))),
      mask_(at_hand_.size() - 1),
      chains_(workspace) {}

Repeats::Range Repeats::range_of(const Copy& copy) {
  return {copy.device_memory(), copy.device_address(), copy.bytes, copy.device_layout};
}

Repeats::Use Repeats::use_of(const CopyRow& row) {
  const Copy& copy = row.copy;
  return {.is_compared = !copy.role.is_any(Role::DESCRIPTOR, Role::ARGUMENTS) && row.in_graph == 0,
          .is_download = copy.is_download(),
          .group_plus_one = row.group == kNull ? 0 : row.group + 1,
          .hash = row.call.evidence.hash,
          .host_address = copy.other_address(),
          .launches = row.pace.launches,
          .other_writes = row.pace.other_writes,
          .time_ns = row.time_ns,
          // Zero, unlike a null, takes no room.
          .unexposed = std::abs(row.crossing.unexposed),
          .exposed_if_awaited = std::abs(row.crossing.exposed_if_awaited)};
}

void Repeats::add(const CopyRow& row) {
  const Copy& copy = row.copy;
  if (copy.height * copy.depth > 1) memory_with_rows_.insert(copy.device_memory());
  const Range range = range_of(copy);
  Chain& chain = at_hand_[hash_of(range) & mask_];
  if (!are_same(chain.range, range) || !lengthen(chain, use_of(row))) begin_chain(chain, row);
}

Repeats::Facts Repeats::facts_of(const Use& last, const Use& use) {
  const bool has_hashes = use.hash != 0 && last.hash != 0;
  const bool is_same_hash = has_hashes && use.hash == last.hash;
  const auto bit = [](FactBit which, bool is_set) { return is_set ? int64_t{which} : 0; };
  const int64_t bits = bit(kFollowsDownload, last.is_download != 0) |
                       bit(kIsSameSource, use.host_address == last.host_address) |
                       bit(kHasHash, use.hash != 0) | bit(kBothHaveHashes, has_hashes) |
                       bit(kIsSameHash, is_same_hash) |
                       bit(kIsOverwritten, use.other_writes > last.other_writes) |
                       bit(kHasLaunched, use.launches > last.launches);
  return {use.group_plus_one - 1, bits, is_same_hash ? use.time_ns : 0};
}

// Returns false if the use needs a chain of its own.
bool Repeats::lengthen(Chain& chain, const Use& use) {
  if (use.is_compared == 0) return true;
  if (chain.first.is_compared == 0) return false;
  if (is_judged(use)) {
    const Use& last = chain.last.is_compared != 0 ? chain.last : chain.first;
    const Facts facts = facts_of(last, use);
    if (chain.sums.copies > 0 && facts != chain.facts) return false;
    chain.facts = facts;
    chain.sums.add(last, use);
  }
  chain.last = use;
  return true;
}

[[gnu::noinline]] void Repeats::begin_chain(Chain& chain, const CopyRow& row) {
  if (chain.range.bytes != 0) chains_.add(chain);
  chain = {range_of(row.copy), use_of(row)};
}

// `last` is the use before the chain, and becomes its last.
void Repeats::add_to_sums(const Chain& chain, std::optional<Use>& last) {
  const Use& first = chain.first;
  if (first.is_compared == 0) return;
  if (last && is_judged(first)) sums_[facts_of(*last, first)].add(*last, first);
  if (chain.sums.copies > 0) sums_[chain.facts].add(chain.sums);
  last = chain.last.is_compared != 0 ? chain.last : first;
}

void Repeats::write(const Range& range, bool is_tangled, const TallyRow& tally, Output& output) {
  for (const auto& [facts, sums] : sums_) {
    const auto has = [bits = facts.bits](FactBit bit) { return (bits & bit) != 0; };
    int64_t bytes = 0;
    if (__builtin_mul_overflow(range.bytes, sums.copies, &bytes)) bytes = INT64_MAX;
    output.add(RepeatRow{.process = tally.process,
                         .group = facts.group,
                         .device_memory = range.memory,
                         .follows_download = has(kFollowsDownload),
                         .is_same_source = has(kIsSameSource),
                         .has_hash = has(kHasHash),
                         .is_same_hash = has(kBothHaveHashes) ? has(kIsSameHash) : kNull,
                         .is_overwritten = is_tangled || has(kIsOverwritten),
                         .has_launched = has(kHasLaunched),
                         .time_ns = facts.time_ns,
                         .copies = sums.copies,
                         .bytes = bytes,
                         .exposure = sums.exposure.of(tally),
                         .exposed_ns = sums.exposed_ns.of(tally),
                         .last_exposed_ns = sums.last_exposed_ns.of(tally)});
  }
  sums_.clear();
}

void Repeats::finish(const TallyRow& tally, Output& output,
                     const std::function<void(double share)>& on_progress) {
  for (const Chain& chain : at_hand_) {
    if (chain.range.bytes != 0) chains_.add(chain);
  }
  int64_t count = 0;
  // Where the ranges so far of the current memory end.
  std::optional<int64_t> reach;
  for (const Chain* chain = chains_.next(); chain != nullptr;) {
    const Range range = chain->range;
    std::optional<Use> last;
    for (; chain != nullptr && are_same(chain->range, range); chain = chains_.next()) {
      if (++count % 1024 == 0) on_progress(ratio(count, chains_.size()));
      add_to_sums(*chain, last);
    }

    // A range that overlaps another one of its memory cannot be followed on its own.
    const int64_t end = range.address + range.bytes;
    const bool has_next = chain != nullptr && chain->range.memory == range.memory;
    const bool is_tangled = (has_next && end > chain->range.address) || range.address < reach ||
                            ((has_next || reach) && memory_with_rows_.contains(range.memory));
    reach = std::max(reach.value_or(INT64_MIN), end);
    if (!has_next) reach.reset();
    write(range, is_tangled, tally, output);
  }
}

}  // namespace xfertrace::tables
