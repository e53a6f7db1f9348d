// Which copies read or write a mapped file. mmap is not hooked, so the kernel is asked.
#pragma once

#include <cstdint>

#include "origin/stacks.h"

namespace xfertrace {

// Returns the id of the `FileMapping` that contains a host address, or 0. Reading /proc/self/maps
// is slow, so a new mapping is looked for only if the buffer is new to this stack, or if the
// stack's last look-up found a file.
uint32_t file_mapping_at(uintptr_t address, KnownStack& stack, bool is_new_buffer);

}  // namespace xfertrace
