// Two summaries of a copy's host data, by which copies of one size can be compared. Both are made
// of salted hashes of 64-byte lines, and neither leaves the process.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "evidence/host_side.h"

namespace xfertrace {

// Below this, taking the samples would cost more than the copy.
inline constexpr uint64_t kLeastComparedBytes = uint64_t{64} << 10U;

// The first line, the last, and one from each thirtieth of the rest.
struct Fingerprint {
  static constexpr size_t kSamples = 32;

  std::array<uint32_t, kSamples> samples{};
  bool is_zero = false;
};

// Each line's hash is added into one bucket, which its position chooses. A changed line changes
// that bucket, so the number of changed buckets tells about how many lines have changed.
struct Sketch {
  static constexpr size_t kBuckets = 64;

  std::array<uint32_t, kBuckets> buckets{};
  bool is_zero = false;
};

// Both return nothing if the memory cannot be read. The sketch is also given up at `deadline`.
std::optional<Fingerprint> fingerprint_of(const HostSide& host);
std::optional<Sketch> sketch_of(const HostSide& host, uint64_t deadline);

uint32_t changed_samples(const Fingerprint& one, const Fingerprint& other);
// An estimate, which is 0 only if no line differs, and at most about 300.
uint32_t changed_lines(const Sketch& one, const Sketch& other);

}  // namespace xfertrace
