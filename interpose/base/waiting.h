#pragma once

#include <ctime>

#include "base/clock.h"
#include "base/uncancellable.h"

namespace xfertrace {

// Polls until `is_over()` is true, for at most `longest` nanoseconds. Every wait of the recorder's
// needs a limit: the thread that it waits for may be blocked on a lock of the program's that this
// thread holds.
void wait_at_most(uint64_t longest, const auto& is_over) {
  if (is_over()) return;
  const Uncancellable uncancellable;
  const timespec moment{0, 50 * kMicrosecond};
  for (const uint64_t end = now() + longest; !is_over() && now() < end;) {
    nanosleep(&moment, nullptr);
  }
}

}  // namespace xfertrace
