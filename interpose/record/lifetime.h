// What the recorder does at load, fork and exit.
#pragma once

#include <cstdint>

namespace xfertrace {

// When the recorder was loaded, or this process forked.
uint64_t start_time();

}  // namespace xfertrace
