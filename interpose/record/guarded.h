// Keeps a shortage of memory in the recorder from reaching the program as an exception.
#pragma once

#include <atomic>
#include <cerrno>
#include <new>

#include "base/call_context.h"

namespace xfertrace {

// Ends recording for this process. The program may well survive a shortage that we cannot.
void give_up_for_lack_of_memory() noexcept;
inline std::atomic<bool> has_given_up{false};

// For the entry points that are not thunks: the program sees no exception and no change of errno.
void guarded(const auto& action) {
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

}  // namespace xfertrace
