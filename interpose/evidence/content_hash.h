#pragma once

#include <cstdint>

#include "evidence/host_side.h"

namespace xfertrace {

// 0 if the memory cannot be read. It is read through the kernel, as the program's pointer may be
// bad.
uint64_t content_hash(const HostSide& host);

}  // namespace xfertrace
