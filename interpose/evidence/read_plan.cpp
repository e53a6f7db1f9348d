#include "evidence/read_plan.h"

#include <algorithm>

namespace xfertrace {

FullRead ReadPlan::consider(const SampledCopy& copy, const SampledCopy* earlier) {
  Progress& own = by_stack_[copy.origin.stack];
  const bool is_match = earlier != nullptr || copy.fingerprint.is_zero;
  if (is_match && ++own.matches == own.next_pair_at) {
    own.next_pair_at *= 4;
    own.pairs_wanted = std::max(own.pairs_wanted, 1U);
    own.attempts = std::max(own.attempts, 1U);
  }
  if (is_match && own.pairs_wanted > 0) {
    if (earlier != nullptr && earlier->sketch) return FullRead::kConclusive;
    if (own.attempts > 0) {
      return copy.fingerprint.is_zero ? FullRead::kConclusive : FullRead::kSpeculative;
    }
  }
  if (own.requested > 0 && own.requester->pairs_wanted == 0) own.requested = 0;
  return own.requested > 0 ? FullRead::kSpeculative : FullRead::kNone;
}

void ReadPlan::note_read(const SampledCopy& copy, const SampledCopy* earlier) {
  // A stack may download a dozen arrays, of which another uploads only the last again.
  constexpr uint32_t kReadsOfOtherStack = 16;
  constexpr uint32_t kReadsOfOwnStack = 2;
  Progress& own = by_stack_[copy.origin.stack];
  if (own.requested > 0) --own.requested;
  if (own.pairs_wanted == 0 || (earlier == nullptr && !copy.fingerprint.is_zero)) return;
  if (earlier != nullptr && earlier->sketch) {
    --own.pairs_wanted;
    own.attempts = std::max(own.attempts, 1U);
    return;
  }
  if (own.attempts == 0) return;
  --own.attempts;
  if (earlier == nullptr) return;
  // In a round trip the data is new at each step, so this copy's own sketch will find no partner.
  Progress& source = by_stack_[earlier->origin.stack];
  source.requested = &source == &own ? kReadsOfOwnStack : kReadsOfOtherStack;
  source.requester = &own;
}

}  // namespace xfertrace
