// Keeps a shortage of memory in the recorder from reaching the program as an exception.
#pragma once

#include <atomic>
#include <cerrno>
#include <new>

#include "base/call_context.h"
#include "base/own_time.h"

namespace xfertrace {

// Stops recording in this process, and says so. The program keeps running, as it may well survive a
// shortage of memory that the recorder cannot.
void give_up_for_lack_of_memory() noexcept;
inline std::atomic<bool> has_given_up{false};

// Runs recorder code from an entry point that is not a hook's thunk, so that the program sees no
// exception and no change of errno. It does nothing if recording has stopped, or if the recorder
// itself is the caller. This form is for entry points that are too brief and frequent to time.
void guarded_untimed(const auto& action) {
  if (has_given_up || call_context.inside_recorder) return;
  const int error = errno;
  const InsideRecorder inside;
  try {
    action();
  } catch (const std::bad_alloc&) {
    give_up_for_lack_of_memory();
  }
  errno = error;
}

// As above, and counts the action as the recorder's own time.
void guarded(const auto& action) {
  guarded_untimed([&action] {
    const OwnTime timed;
    action();
  });
}

}  // namespace xfertrace
