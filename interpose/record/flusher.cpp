#include "record/flusher.h"

#include <pthread.h>
#include <sys/prctl.h>

#include <algorithm>
#include <csignal>
#include <new>
#include <utility>

#include "base/call_context.h"
#include "base/waiting.h"
#include "record/guarded.h"
#include "record/window_control.h"
#include "record/writer.h"

namespace xfertrace {
namespace {

// How many of the program's threads the flusher stays for.
constinit std::atomic<int> staying_threads{0};
thread_local constinit bool is_staying_thread = false;

void sleep_until(uint64_t time) {
  const timespec end{static_cast<time_t>(time / kSecond), static_cast<long>(time % kSecond)};
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, nullptr);
}

}  // namespace

void Flusher::stay_for_this_thread() {
  static pthread_key_t key;
  static const bool kHasKey = pthread_key_create(&key, [](void*) { --staying_threads; }) == 0;
  if (std::exchange(is_staying_thread, true)) return;
  if (kHasKey && pthread_setspecific(key, &key) == 0) ++staying_threads;
}

void Flusher::forget_threads() {
  staying_threads = 0;
  is_staying_thread = false;
}

void Flusher::add(Source source, Flush flush) {
  if (flushes_.at(static_cast<size_t>(source)).exchange(flush) == nullptr) has_new_calls_ = false;
}

void Flusher::wake() noexcept {
  has_new_calls_ = true;
  stay_for_this_thread();
  if (is_running_.exchange(true)) return;
  const uint64_t start = now();
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const auto body = [](void* flusher) -> void* {
    static_cast<Flusher*>(flusher)->run();
    return nullptr;
  };
  // If the thread cannot be created, records are still collected during the program's calls and at
  // its exit.
  pthread_t thread{};
  if (pthread_create(&thread, nullptr, body, this) == 0) pthread_detach(thread);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  try {
    emit_stall(pb::Stall::Reason::DEVICE_TIMING, start);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): losing this record is harmless
  }
}

void Flusher::pause() {
  ++pauses_;
  wait_at_most(kSecond, [this] { return !is_flushing_; });
}

// Returns true, as if work remained, if the action could not be run to its end.
bool Flusher::unless_paused(const auto& action) {
  const bool was_flushing = is_flushing_.exchange(true);
  bool remains = true;
  try {
    if (pauses_ == 0) remains = action();
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the next round tries again
  }
  is_flushing_ = was_flushing;
  return remains;
}

void Flusher::run() {
  prctl(PR_SET_NAME, "xfertrace");
  const InsideRecorder inside;
  is_staying_thread = true;  // so that it does not count itself when it opens a window
  bool is_busy = true;
  for (uint64_t next_flush = now() + kSecond;;) {
    uint64_t next_watch = now() + 100 * kMillisecond;
    unless_paused([&next_watch] {
      if (!has_given_up) next_watch = watch_windows();
      return false;
    });
    sleep_until(std::min(next_watch, next_flush));
    if (now() < next_flush) continue;
    const bool had_new_calls = has_new_calls_.exchange(false);
    is_busy = ((is_busy || had_new_calls) && flush_all()) || had_new_calls;
    next_flush = now() + kSecond;
    if (is_busy || staying_threads > 0) continue;
    const bool is_still_watching = unless_paused([] {
      stop_watching_windows();
      return false;
    });
    if (is_still_watching) continue;
    is_running_ = false;
    // A call that came just before the line above saw a running thread and did not start one, so
    // this thread must carry on in that case.
    if (!has_new_calls_ || is_running_.exchange(true)) return;
  }
}

bool Flusher::flush_all() {
  bool remains = false;
  for (const std::atomic<Flush>& slot : flushes_) {
    const Flush flush = slot;
    if (flush != nullptr && unless_paused(flush)) remains = true;
  }
  return remains;
}

}  // namespace xfertrace
