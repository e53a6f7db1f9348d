#include "record/lifetime.h"

#include <pthread.h>
#include <unwind.h>

#include <cerrno>
#include <new>

#include "base/call_context.h"
#include "base/clock.h"
#include "base/locals.h"
#include "base/own_time.h"
#include "base/sleep_meter.h"
#include "linker/fork_guard.h"
#include "record/flusher.h"
#include "record/identity.h"
#include "record/labels.h"
#include "record/messages.h"
#include "record/settings.h"
#include "record/trace_file.h"
#include "record/window_control.h"
#include "record/writer.h"

namespace xfertrace {
namespace {

// Another library's constructor may call a hook before ours has run, so the first use sets this.
uint64_t& start() {
  static uint64_t time = now();
  return time;
}

std::string shell_quoted(const std::string& text) {
  constexpr const char* kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-+";
  if (text.find_first_not_of(kPlain) == std::string::npos) return text;
  std::string quoted = "'";
  for (const char letter : text) quoted += letter == '\'' ? "'\\''" : std::string(1, letter);
  return quoted + "'";
}

[[gnu::constructor]] void at_load() {
  const int error = errno;
  start();
  settings();
  Flusher::stay_for_this_thread();
  pthread_atfork(ForkGuard::before_fork, ForkGuard::in_parent, [] {
    ForkGuard::in_child();
    ++fork_generation;
    inherit_labels();
    own_time.exchange(0);
    sleep_meter = {};
    start() = now();
    forget_windows();
    Flusher::forget_threads();
    Flusher::stay_for_this_thread();
  });
  // Run our statically linked unwinder once, to initialise it. An exception from a callback, or a
  // thread's cancellation, unwinds our frames with the system's libgcc. That calls into our copy,
  // which aborts if it has never run before.
  _Unwind_Backtrace([](_Unwind_Context*, void*) { return _URC_END_OF_STACK; }, nullptr);
  errno = error;
}

void finish_trace() {
  TraceFile* file = ProcessLocal<TraceFile>::find();
  if (file == nullptr || !file->is_ours()) return;
  if (is_inside_hook()) return file->finish_from_signal_handler();
  Flusher::get().stop();
  emit(event::ClockAnchor::at_present());
  file->finish();
  const std::optional<uint32_t> rank = rank_among_several();
  if (file->exists() && !settings().quiet && rank.value_or(0) == 0) {
    print_message("trace written; before you rebuild, run: xfertrace report " +
                  shell_quoted(rank ? settings().output_directory : file->path()));
  }
}

[[gnu::destructor]] void at_exit() {
  try {
    finish_trace();
  } catch (const std::bad_alloc&) {
    print_text("xfertrace: out of memory at exit; the trace may be unfinished\n");
  }
}

}  // namespace

uint64_t start_time() { return start(); }

}  // namespace xfertrace
