#include "record/flusher.h"

#include <pthread.h>
#include <sys/prctl.h>

#include <csignal>
#include <new>

#include "base/call_context.h"
#include "base/waiting.h"
#include "record/writer.h"

namespace xfertrace {

void Flusher::add(Source source, Flush flush) {
  if (flushes_.at(static_cast<size_t>(source)).exchange(flush) == nullptr) has_new_calls_ = false;
}

void Flusher::wake() noexcept {
  has_new_calls_ = true;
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

void Flusher::run() {
  prctl(PR_SET_NAME, "xfertrace");
  const InsideRecorder inside;
  for (;;) {
    const timespec second{1, 0};
    nanosleep(&second, nullptr);
    const bool had_new_calls = has_new_calls_.exchange(false);
    if (flush_all() || had_new_calls) continue;
    is_running_ = false;
    // A call that came just before the line above saw a running thread and did not start one, so
    // this thread must carry on in that case.
    if (!has_new_calls_ || is_running_.exchange(true)) return;
  }
}

bool Flusher::flush_all() {
  is_flushing_ = true;
  bool remains = false;
  try {
    for (const std::atomic<Flush>& slot : flushes_) {
      const Flush flush = slot;
      if (flush != nullptr && (pauses_ > 0 || flush())) remains = true;
    }
  } catch (const std::bad_alloc&) {
    remains = true;
  }
  is_flushing_ = false;
  return remains;
}

}  // namespace xfertrace
