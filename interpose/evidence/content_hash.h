#pragma once

#include <cstdint>

#include "evidence/host_side.h"

namespace xfertrace {

// Returns the XXH64 hash of a copy's host data, or 0 if the memory cannot be read. It is read
// through the kernel, so that a bad pointer of the program's does not fault in the recorder.
uint64_t content_hash(const HostSide& host);

}  // namespace xfertrace
