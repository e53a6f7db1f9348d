#pragma once

#include <ctime>

#include "base/clock.h"
#include "base/uncancellable.h"

namespace xfertrace {

// For another thread that is about to finish something. That thread may in turn be waiting for a
// lock of the program's that this one holds, so a wait of the recorder's always has an end.
void wait_at_most(uint64_t longest, const auto& is_over) {
  if (is_over()) return;
  const Uncancellable uncancellable;
  const timespec moment{0, 50 * kMicrosecond};
  for (const uint64_t end = now() + longest; !is_over() && now() < end;) {
    nanosleep(&moment, nullptr);
  }
}

}  // namespace xfertrace
