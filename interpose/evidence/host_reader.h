#pragma once

#include <sys/uio.h>

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "evidence/host_side.h"

namespace xfertrace {

// Reads a copy's host data through the kernel, so that a bad pointer of the program's does not
// fault in the recorder. It reads many pieces at a time, so that samples, or the narrow rows of a
// 2D copy, do not each cost a system call.
class HostReader {
 public:
  // A part of the copied data. The offset counts row after row, without the gaps between rows.
  struct Part {
    uint64_t offset;
    uint64_t bytes;
  };
  // Returns whether to read on.
  using Consumer = std::function<bool(std::span<const char>)>;

  static constexpr size_t kBlockSize = size_t{128} << 10U;

  // Passes on the parts, joined, in blocks of kBlockSize bytes and then a shorter one. Returns
  // whether all were read and consumed.
  static bool read(const HostSide& host, std::span<const Part> parts, const Consumer& consume);
  static bool read_all(const HostSide& host, const Consumer& consume);

 private:
  struct Buffers {
    std::array<char, kBlockSize> block;
    std::array<iovec, 1024> pieces;
  };

  bool add(uint64_t address, uint64_t bytes, const Consumer& consume);
  bool fetch();

  // They are not cleared, so a thread that only takes samples touches few of their pages.
  std::unique_ptr<Buffers> buffers_ = std::make_unique_for_overwrite<Buffers>();
  size_t pieces_ = 0;
  // The bytes of the block that have been read, and those together with the listed pieces.
  size_t fetched_ = 0;
  size_t filled_ = 0;
};

}  // namespace xfertrace
