#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <unordered_map>

#include "evidence/fingerprint.h"
#include "evidence/host_side.h"

namespace xfertrace {

// Which call made a copy.
struct CopyOrigin {
  uint64_t call = 0;
  uint64_t time = 0;
  uint32_t stack = 0;
};

struct SampledCopy {
  SampledCopy(const HostSide& host, const CopyOrigin& made_by, const Fingerprint& samples);

  CopyOrigin origin;
  Fingerprint fingerprint;
  // Hashes of the size with the samples, with the range on the device, and with the host address.
  std::array<uint64_t, 3> keys{};
  // Null unless the data was read in full.
  std::shared_ptr<const Sketch> sketch;
};

// The most recent sampled copies. Each takes 300 bytes, or twice that with a sketch.
class CopyHistory {
 public:
  // Returns the latest earlier copy that has the same samples. Failing that, it returns the latest
  // with the same range on the device, or else the same host address, if few samples differ. The
  // result may be null, and is valid until the next add().
  [[nodiscard]] const SampledCopy* find_earlier(const SampledCopy& copy) const;

  void add(SampledCopy copy);

 private:
  static constexpr size_t kMostCopies = 3072;
  static constexpr uint32_t kMostChangedSamples = 8;

  // The oldest comes first. A deque never moves its elements.
  std::deque<SampledCopy> copies_;
  std::unordered_map<uint64_t, const SampledCopy*> latest_by_key_;
};

}  // namespace xfertrace
