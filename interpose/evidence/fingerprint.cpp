#include "evidence/fingerprint.h"

#include <sys/random.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <numeric>

#include "base/hash.h"
#include "base/locals.h"
#include "base/uncancellable.h"
#include "evidence/host_reader.h"

namespace xfertrace {
namespace {

constexpr size_t kLineSize = 64;
static_assert(HostReader::kBlockSize % kLineSize == 0);

using LineWords = std::array<uint64_t, kLineSize / sizeof(uint64_t)>;

struct Salt {
  LineWords words{};

  Salt() {
    const Uncancellable uncancellable;
    // The clock stands in where the kernel gives no random numbers.
    uint64_t seed = 0;
    if (getrandom(&seed, sizeof seed, GRND_NONBLOCK) <= 0) seed = now();
    for (uint64_t& word : words) word = seed = mix(seed, 1);
  }
};

// One round of mix() leaves a pattern in the hashes of consecutive numbers.
uint64_t scatter(uint64_t seed, uint64_t number) { return mix(mix(seed, number), 0); }

// Hashes lines with one multiplication for every two words, and notes whether all were zeros.
class LineHasher {
 public:
  uint32_t hash(const char* line, uint64_t position) {
    uint64_t sum = 0;
#pragma GCC unroll 4
    for (size_t word = 0; word < salt_.size(); word += 2) {
      uint64_t first = 0;
      uint64_t second = 0;
      std::memcpy(&first, line + word * sizeof first, sizeof first);
      std::memcpy(&second, line + (word + 1) * sizeof second, sizeof second);
      set_bits_ |= first | second;
      const __uint128_t product = __uint128_t{first ^ salt_[word]} * (second ^ salt_[word + 1]);
      sum += static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64U);
    }
    return static_cast<uint32_t>(mix(sum, position));
  }

  [[nodiscard]] bool saw_only_zeros() const { return set_bits_ == 0; }

 private:
  LineWords salt_ = ProcessLocal<Salt>::get().words;
  uint64_t set_bits_ = 0;
};

// The places depend on the size alone, so that any two copies of one size can be compared. They are
// pseudo-random, because evenly spaced ones could all fall in one column of a matrix.
std::array<HostReader::Part, Fingerprint::kSamples> places_of_samples(uint64_t bytes) {
  constexpr uint64_t kStrata = Fingerprint::kSamples - 2;
  const uint64_t inner_lines = bytes / kLineSize - 2;
  std::array<HostReader::Part, Fingerprint::kSamples> places{};
  places.front() = {0, kLineSize};
  places.back() = {bytes - kLineSize, kLineSize};
  for (uint64_t stratum = 0; stratum < kStrata; ++stratum) {
    const uint64_t first = 1 + inner_lines * stratum / kStrata;
    const uint64_t end = 1 + inner_lines * (stratum + 1) / kStrata;
    const uint64_t line = first + scatter(bytes, stratum) % (end - first);
    places[1 + stratum] = {line * kLineSize, kLineSize};
  }
  return places;
}

uint32_t count_differences(const auto& one, const auto& other) {
  return std::inner_product(one.begin(), one.end(), other.begin(), 0U, std::plus(),
                            std::not_equal_to());
}

}  // namespace

std::optional<Fingerprint> fingerprint_of(const HostSide& host) {
  Fingerprint fingerprint;
  const auto hash_samples = [&fingerprint](std::span<const char> block) {
    LineHasher hasher;
    for (size_t sample = 0; sample < Fingerprint::kSamples; ++sample) {
      fingerprint.samples[sample] = hasher.hash(&block[sample * kLineSize], sample);
    }
    fingerprint.is_zero = hasher.saw_only_zeros();
    return true;
  };
  const bool is_read = HostReader::read(host, places_of_samples(host.copy.bytes), hash_samples);
  return is_read ? std::optional(fingerprint) : std::nullopt;
}

std::optional<Sketch> sketch_of(const HostSide& host, uint64_t deadline) {
  Sketch sketch;
  LineHasher hasher;
  uint64_t lines = 0;
  const auto add_line = [&](const char* line) {
    const uint64_t position = scatter(1, lines++);
    sketch.buckets[position % Sketch::kBuckets] += hasher.hash(line, position);
  };
  const bool is_read = HostReader::read_all(host, [&](std::span<const char> block) {
    std::array<char, kLineSize> padded{};
    for (size_t at = 0; at < block.size(); at += kLineSize) {
      const bool is_short = block.size() - at < kLineSize;
      if (is_short) std::ranges::copy(block.subspan(at), padded.begin());
      add_line(is_short ? padded.data() : &block[at]);
    }
    return now() < deadline;
  });
  sketch.is_zero = hasher.saw_only_zeros();
  return is_read ? std::optional(sketch) : std::nullopt;
}

uint32_t changed_samples(const Fingerprint& one, const Fingerprint& other) {
  return count_differences(one.samples, other.samples);
}

// This is linear counting. With `hit` buckets changed, it takes kBuckets / (kBuckets - hit) more
// lines on average to change another.
uint32_t changed_lines(const Sketch& one, const Sketch& other) {
  const uint32_t changed = count_differences(one.buckets, other.buckets);
  double lines = 0;
  for (uint32_t hit = 0; hit < changed; ++hit) {
    lines += double{Sketch::kBuckets} / static_cast<double>(Sketch::kBuckets - hit);
  }
  return static_cast<uint32_t>(lines);
}

}  // namespace xfertrace
