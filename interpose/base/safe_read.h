#pragma once

#include <sys/uio.h>
#include <unistd.h>

#include <cstdint>
#include <span>

namespace xfertrace {

// Reads this process's memory through the kernel, so that a bad address cannot fault. Returns the
// words that could be read.
inline std::span<uintptr_t> safe_read(uintptr_t address, std::span<uintptr_t> into) {
  const iovec local{into.data(), into.size_bytes()};
  const iovec remote{reinterpret_cast<void*>(address), into.size_bytes()};
  const ssize_t bytes = process_vm_readv(getpid(), &local, 1, &remote, 1, 0);
  return into.first(bytes > 0 ? static_cast<size_t>(bytes) / sizeof(uintptr_t) : 0);
}

}  // namespace xfertrace
