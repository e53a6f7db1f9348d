// Which copies read or write a mapped file. mmap is not hooked, so the kernel is asked.
#pragma once

#include <cstdint>

#include "origin/stacks.h"

namespace xfertrace {

// The id of the `FileMapping` that holds a host address, or 0. New mappings are looked for only at
// a buffer that is new to its stack, and from stacks that were last seen copying a file.
uint32_t file_mapping_at(uintptr_t address, KnownStack& stack, bool is_new_buffer);

}  // namespace xfertrace
