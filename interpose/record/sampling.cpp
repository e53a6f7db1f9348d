#include "record/sampling.h"

#include <array>

#include "base/locals.h"
#include "record/settings.h"
#include "record/window.h"
#include "record/writer.h"

namespace xfertrace {
namespace {

struct Sampling {
  Sampler sampler;
  // By API: the mode of its last `TimingSpan`.
  std::array<std::atomic<Timing>, 3> modes{};
  // How often all series of launches, of any thread, have been ended.
  std::atomic<uint64_t> breaks{0};

  [[nodiscard]] uint64_t series() const {
    return breaks.load(std::memory_order_relaxed) + end_of_last_gap.load(std::memory_order_relaxed);
  }
};

struct LastLaunch {
  uint32_t stream;
  uint32_t left_out;
  uint64_t series;
};
thread_local constinit LastLaunch last_launch{};

// A framework mixes these with its launches, and no finding depends on their order among those.
bool stays_on_device(const event::Call& call) {
  return call.kind == CallKind::FILL || (call.kind == CallKind::COPY && call.copies.size() == 1 &&
                                         call.copies[0].direction == Direction::DtoD);
}

}  // namespace

bool is_sampled(Api api, uint64_t time) {
  Sampling& sampling = ProcessLocal<Sampling>::get();
  const bool is_in_sample = sampling.sampler.admits(time);
  const Timing mode = is_in_sample ? Timing::SAMPLE : Timing::BETWEEN_SAMPLES;
  std::atomic<Timing>& last = sampling.modes[static_cast<size_t>(api)];
  if (last.load(std::memory_order_relaxed) != mode && last.exchange(mode) != mode) {
    emit(event::TimingSpan{.api = api, .mode = mode, .time = time});
  }
  return is_in_sample;
}

bool is_left_out_between_samples(Api api, const event::Call& launch) {
  constexpr uint32_t kLaunchesForEachReading = 8;
  Sampling& sampling = ProcessLocal<Sampling>::get();
  if (launch.stream != last_launch.stream || last_launch.series != sampling.series()) return false;
  if (++last_launch.left_out % kLaunchesForEachReading == 0) sampling.sampler.advance(now());
  // The trace must say that the sample has ended before any launch is left out.
  const auto& mode = sampling.modes[static_cast<size_t>(api)];
  return !sampling.sampler.is_in_sample() &&
         mode.load(std::memory_order_relaxed) == Timing::BETWEEN_SAMPLES;
}

void note_for_sampling(const event::Call& call) {
  Sampling& sampling = ProcessLocal<Sampling>::get();
  if (call.kind == CallKind::KERNEL) {
    last_launch.stream = call.stream;
    last_launch.series = sampling.series();
  } else if (!stays_on_device(call)) {
    end_series_of_launches();
  }
}

void end_series_of_launches() { ++ProcessLocal<Sampling>::get().breaks; }

}  // namespace xfertrace
