#include "evidence/comparison.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "evidence/read_plan.h"
#include "origin/budget.h"
#include "record/window.h"
#include "record/writer.h"

namespace xfertrace {
namespace {

class SamplingBudget {
 public:
  // Once the time is used up, a good deal must accrue before sampling goes on. Sampled copies then
  // come in consecutive runs, in which a repeat can find its earlier copy.
  bool has_time(uint64_t time) {
    const bool has_enough = allowance_.left(time) > (is_paused_ ? kResumeAt : 0);
    if (has_enough == is_paused_) is_paused_ = !has_enough;
    return has_enough;
  }

  // A thread that took longer than kLongestCharge was preempted, which is no cost of sampling.
  void spend(uint64_t duration) { allowance_.spend(std::min(duration, kLongestCharge)); }

 private:
  static constexpr int64_t kResumeAt = 5 * kMillisecond;
  static constexpr uint64_t kLongestCharge = kMillisecond;

  Allowance allowance_{20 * kMillisecond};
  std::atomic<bool> is_paused_{false};
};

class ReadingBudget {
 public:
  // Returns when a read that starts at `time` must be given up, or 0 if it should not start.
  [[nodiscard]] uint64_t deadline_for(FullRead read, const event::Copy& copy, uint64_t time) const {
    constexpr uint64_t kBytesPerNanosecond = 3;
    // The kernel looks up the pages of each row by themselves.
    constexpr uint64_t kNanosecondsPerRow = 1000;
    constexpr int64_t kOverdraft = 30 * kMillisecond;
    if (read == FullRead::kNone) return 0;
    const int64_t in_all = all_.left(time);
    const int64_t left =
        read == FullRead::kSpeculative ? std::min(in_all, speculative_.left(time)) : in_all;
    const auto expected = static_cast<int64_t>(copy.bytes / kBytesPerNanosecond +
                                               copy.shape[1] * copy.shape[2] * kNanosecondsPerRow);
    if (left <= 0 || expected > left + kOverdraft) return 0;
    // Some memory is far slower to read than expected, such as that which is write-combined.
    return time + static_cast<uint64_t>(in_all + expected + kOverdraft);
  }

  void spend(FullRead read, uint64_t duration) {
    all_.spend(duration);
    if (read == FullRead::kSpeculative) speculative_.spend(duration);
  }

 private:
  Allowance all_{300 * kMillisecond};
  // Half of the time is kept for the reads that complete pairs.
  Allowance speculative_{150 * kMillisecond, 200};
};

struct Comparer {
  SamplingBudget sampling;
  ReadingBudget reading;
  // It guards the next two. No thread reads the program's memory while it holds this.
  std::mutex mutex;
  CopyHistory history;
  ReadPlan plan;
};

// Returns how long it took.
uint64_t add_sketch(SampledCopy& copy, const HostSide& host, uint64_t deadline) {
  const uint64_t start = now();
  if (const auto sketch = sketch_of(host, deadline)) {
    copy.sketch = std::make_shared<const Sketch>(*sketch);
  }
  emit_stall(pb::Stall::Reason::COMPARING, start);
  return now() - start;
}

event::Comparison verdict_on(const SampledCopy& copy, const std::optional<SampledCopy>& earlier) {
  event::Comparison verdict{
      .call = copy.origin.call,
      .is_zero = copy.sketch ? copy.sketch->is_zero : copy.fingerprint.is_zero,
      .is_read_in_full = copy.sketch != nullptr};
  if (!earlier) return verdict;
  verdict.earlier = earlier->origin.call;
  verdict.changed_samples = changed_samples(copy.fingerprint, earlier->fingerprint);
  if (copy.sketch && earlier->sketch) {
    verdict.changed_lines_plus_one =
        1 + std::max(changed_lines(*copy.sketch, *earlier->sketch), verdict.changed_samples);
  }
  return verdict;
}

// Returns the time that went into a full read.
uint64_t compare_samples(Comparer& comparer, const HostSide& host, SampledCopy copy,
                         uint64_t time) {
  std::unique_lock lock(comparer.mutex);
  const SampledCopy* found = comparer.history.find_earlier(copy);
  // Copies and kernels that went unrecorded may have made this one necessary.
  if (found != nullptr && found->origin.time < end_of_last_gap) found = nullptr;
  // Other threads can push it out of the history during a full read.
  const auto earlier = found != nullptr ? std::optional(*found) : std::nullopt;
  const FullRead read = comparer.plan.consider(copy, found);
  uint64_t reading_time = 0;
  if (const uint64_t deadline = comparer.reading.deadline_for(read, host.copy, time)) {
    comparer.plan.note_read(copy, found);
    lock.unlock();
    reading_time = add_sketch(copy, host, deadline);
    comparer.reading.spend(read, reading_time);
    lock.lock();
  }
  const event::Comparison verdict = verdict_on(copy, earlier);
  comparer.history.add(std::move(copy));
  lock.unlock();
  emit(verdict);
  return reading_time;
}

}  // namespace

void compare_with_earlier(const HostSide& host, const CopyOrigin& origin) {
  Comparer& comparer = ProcessLocal<Comparer>::get();
  const uint64_t start = now();
  if (!comparer.sampling.has_time(start)) return;
  const std::optional<Fingerprint> fingerprint = fingerprint_of(host);
  const uint64_t reading_time =
      fingerprint ? compare_samples(comparer, host, {host, origin, *fingerprint}, start) : 0;
  comparer.sampling.spend(now() - start - reading_time);
}

}  // namespace xfertrace
