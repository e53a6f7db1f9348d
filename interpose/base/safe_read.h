#pragma once

#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

namespace xfertrace {

// Reads this process's memory through the kernel, so that a bad address cannot fault. Returns the
// words that could be read.
inline std::span<uintptr_t> safe_read(uintptr_t address, std::span<uintptr_t> into) {
  const iovec local{into.data(), into.size_bytes()};
  const iovec remote{reinterpret_cast<void*>(address), into.size_bytes()};
  const ssize_t bytes = process_vm_readv(getpid(), &local, 1, &remote, 1, 0);
  return into.first(bytes > 0 ? static_cast<size_t>(bytes) / sizeof(uintptr_t) : 0);
}

// Reads a word from each of several addresses in one call, or returns nothing.
template <size_t Count>
std::optional<std::array<uint64_t, Count>> safe_read_each(const auto& address_at) {
  std::array<uint64_t, Count> words{};
  std::array<iovec, Count> places{};
  for (size_t index = 0; index < Count; ++index) {
    places[index] = {reinterpret_cast<void*>(address_at(index)), sizeof(uint64_t)};
  }
  const iovec local{words.data(), sizeof words};
  const ssize_t bytes = process_vm_readv(getpid(), &local, 1, places.data(), Count, 0);
  return std::cmp_equal(bytes, sizeof words) ? std::optional(words) : std::nullopt;
}

}  // namespace xfertrace
