#include "cuda/exit_race.h"

#include <atomic>
#include <cstdlib>

#include "base/locals.h"
#include "base/waiting.h"
#include "record/sampling.h"
#include "record/window_control.h"

namespace xfertrace::cuda {
namespace {

// The delay has a limit, because a later destructor may join the delayed thread.
constexpr uint64_t kLongestDelay = kSecond;

struct ExitRace {
  std::atomic<bool> is_watched{false};
  std::atomic<uint64_t> delay_until{0};
};

thread_local bool runs_exit_handlers = false;

void begin_delay() {
  runs_exit_handlers = true;
  ProcessLocal<ExitRace>::get().delay_until = now() + kLongestDelay;
  // A call that goes straight to the driver could not be delayed.
  watch_all_calls();
  end_series_of_launches();
}

}  // namespace

void delay_if_exiting(bool has_done_work) {
  ExitRace& race = ProcessLocal<ExitRace>::get();
  // The driver has registered its exit handler by now. Handlers run in reverse order, so ours will
  // run before it.
  if (has_done_work && !race.is_watched.load(std::memory_order_relaxed) &&
      !race.is_watched.exchange(true)) {
    std::atexit(begin_delay);
  }
  const uint64_t end = race.delay_until.load(std::memory_order_relaxed);
  if (end != 0 && !runs_exit_handlers) [[unlikely]] {
    wait_at_most(kLongestDelay, [end] { return now() >= end; });
  }
}

}  // namespace xfertrace::cuda
