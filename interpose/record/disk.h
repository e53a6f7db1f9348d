// The system calls behind the trace file. Those that return a number return 0 or an error number.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "record/chunk.h"

namespace xfertrace::disk {

// Whether the file is on a network or FUSE file system. There, a write to a mapping can stall on
// the network, or raise SIGBUS when a quota runs out.
bool is_remote(const Descriptor& file);
bool can_map(const Descriptor& file);

void make_directories(const std::string& path);

// The process's limit on file size. Growing a file past it would raise SIGXFSZ.
uint64_t size_limit();

int write_at(int file, std::string_view bytes, off_t offset);

// Writes `bytes` at the offset `end`, but only if the disk has at least `room` bytes free.
int append(int file, off_t end, std::string_view bytes, size_t room);

// Both set `region` to the `size` bytes of the file that start at `offset`. map() extends the file
// and maps that part. allocate() gives zeroed memory instead, which the caller writes out later.
int map(int file, off_t offset, size_t size, Region& region);
int allocate(off_t offset, size_t size, Region& region);
void release(const Region& region);

}  // namespace xfertrace::disk
