// Chooses the copies that are read in full.
//
// Samples can miss a small change, so each stack whose copies seem to repeat gets a few pairs, in
// which both a copy and its earlier one have sketches. It gets three at first, and one more each
// time its matches have grown fourfold. An earlier copy's data is gone when a match shows that its
// sketch is needed. So a pair begins with a speculative read, of a copy that may be repeated later.
#pragma once

#include <cstdint>
#include <unordered_map>

#include "evidence/copy_history.h"

namespace xfertrace {

enum class FullRead : uint8_t {
  kNone,
  // It is of use only if a later copy repeats this one.
  kSpeculative,
  // It completes a pair, or shows whether all the data is zeros.
  kConclusive,
};

class ReadPlan {
 public:
  // Call this once for each sampled copy. `earlier` may be null.
  FullRead consider(const SampledCopy& copy, const SampledCopy* earlier);
  // Call this if the read that consider() asked for is made.
  void note_read(const SampledCopy& copy, const SampledCopy* earlier);

 private:
  struct Progress {
    // Copies that had an earlier one, or only zeros in their samples.
    uint64_t matches = 0;
    uint64_t next_pair_at = 16;
    uint32_t pairs_wanted = 3;
    // How many more matches may be read though they complete no pair. Without this limit, a whole
    // cycle of weights would be read before the first of them came round again.
    uint32_t attempts = 3;
    // So many of the next copies are to be read, for as long as `requester` wants pairs.
    uint32_t requested = 0;
    const Progress* requester = nullptr;
  };

  std::unordered_map<uint32_t, Progress> by_stack_;
};

}  // namespace xfertrace
