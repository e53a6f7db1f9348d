// The recorder's half of `run --check`. check/allocator.cpp is the other.
#pragma once

#include "evidence/host_side.h"

namespace xfertrace {

// For a copy that goes on using ordinary host memory after its call has returned.
void watch_host_memory(const HostSide& host);

}  // namespace xfertrace
