#include "evidence/copy_history.h"

#include <numeric>

#include "base/hash.h"

namespace xfertrace {

SampledCopy::SampledCopy(const HostSide& host, const CopyOrigin& made_by,
                         const Fingerprint& samples)
    : origin(made_by), fingerprint(samples) {
  const auto key_of = [&host](uint64_t kind, const auto& values) {
    return std::accumulate(values.begin(), values.end(), mix(mix(0, kind), host.copy.bytes), mix);
  };
  const event::Side& device = host.device_side();
  const auto [x, y, z] = device.origin;
  keys = {key_of(1, fingerprint.samples),
          key_of(2, std::array{device.memory, device.address, x, y, z}),
          key_of(3, std::array{host.side.address})};
}

const SampledCopy* CopyHistory::find_earlier(const SampledCopy& copy) const {
  for (const uint64_t key : copy.keys) {
    const auto found = latest_by_key_.find(key);
    if (found == latest_by_key_.end()) continue;
    const SampledCopy& other = *found->second;
    // A download is sampled when it is done, which can be after copies that began later.
    if (other.origin.time <= copy.origin.time &&
        changed_samples(other.fingerprint, copy.fingerprint) <= kMostChangedSamples) {
      return &other;
    }
  }
  return nullptr;
}

void CopyHistory::add(SampledCopy copy) {
  if (copies_.size() == kMostCopies) {
    for (const uint64_t key : copies_.front().keys) {
      const auto found = latest_by_key_.find(key);
      if (found != latest_by_key_.end() && found->second == &copies_.front()) {
        latest_by_key_.erase(found);
      }
    }
    copies_.pop_front();
  }
  const SampledCopy& added = copies_.emplace_back(std::move(copy));
  for (const uint64_t key : added.keys) {
    const SampledCopy*& latest = latest_by_key_[key];
    if (latest == nullptr || latest->origin.time <= added.origin.time) latest = &added;
  }
}

}  // namespace xfertrace
