// The system calls behind the trace file. Those that return a number return 0 or an error number.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "record/chunk.h"

namespace xfertrace::disk {

// On these a mapped write can stall on the network, or raise SIGBUS when a quota runs out.
bool is_remote(const Descriptor& file);
bool can_map(const Descriptor& file);

void make_directories(const std::string& path);

// Growing a file past this would raise SIGXFSZ.
uint64_t size_limit();

int write_at(int file, std::string_view bytes, off_t offset);

// Adds `bytes` at the file's `end`, but only if the disk has `room` for them and for what follows.
int append(int file, off_t end, std::string_view bytes, size_t room);

// Each of these two gives `region` the `size` bytes from `offset` on: the file's own, or zeroed
// memory that stands for them.
int map(int file, off_t offset, size_t size, Region& region);
int allocate(off_t offset, size_t size, Region& region);
void release(const Region& region);

}  // namespace xfertrace::disk
