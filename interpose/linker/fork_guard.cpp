#include "linker/fork_guard.h"

#include <atomic>
#include <cerrno>

#include "base/waiting.h"

namespace xfertrace {
namespace {

constexpr uint64_t kLongestForkWait = 500 * kMillisecond;

constinit std::atomic<int> guarded_threads{0};
constinit std::atomic<int> forking_threads{0};
// The time until which new guards wait for a fork in progress. All guards share one deadline, so
// that their waits do not add up when the fork is itself blocked, in an atfork handler, on a lock
// that the guard's thread holds.
constinit std::atomic<uint64_t> fork_deadline{0};
thread_local int own_guards = 0;
thread_local bool is_forking = false;

int own_share() { return own_guards > 0 ? 1 : 0; }

}  // namespace

ForkGuard::ForkGuard() {
  if (own_guards++ > 0) return;
  const int error = errno;
  bool has_entered = false;
  wait_at_most(kLongestForkWait, [&has_entered] {
    if (has_entered) return true;
    ++guarded_threads;
    has_entered = forking_threads == 0 || is_forking || now() >= fork_deadline;
    if (!has_entered) --guarded_threads;
    return has_entered;
  });
  if (!has_entered) ++guarded_threads;
  errno = error;
}

ForkGuard::~ForkGuard() {
  if (--own_guards == 0) --guarded_threads;
}

void ForkGuard::before_fork() {
  const int error = errno;
  is_forking = true;
  fork_deadline = now() + kLongestForkWait;
  ++forking_threads;
  wait_at_most(kLongestForkWait, [] { return guarded_threads == own_share(); });
  errno = error;
}

void ForkGuard::in_parent() {
  is_forking = false;
  --forking_threads;
}

void ForkGuard::in_child() {
  is_forking = false;
  forking_threads = 0;
  guarded_threads = own_share();
}

}  // namespace xfertrace
