#include "evidence/content_hash.h"

#include <sys/uio.h>
#include <unistd.h>

#include <array>

#include "framing.h"
#include "record/writer.h"

namespace xfertrace {
namespace {

// Hashes a sequence of memory ranges. It reads many at a time, so that the narrow rows of a 2D copy
// do not each cost a system call.
class Hasher {
 public:
  void reset() {
    XXH64_reset(&state_, 0);
    count_ = filled_ = 0;
    is_readable_ = true;
  }

  bool add(uintptr_t address, size_t bytes) {
    while (bytes > 0 && is_readable_) {
      const size_t taken = std::min(bytes, buffer_.size() - filled_);
      pieces_[count_++] = {reinterpret_cast<void*>(address), taken};
      address += taken;
      bytes -= taken;
      filled_ += taken;
      if (count_ == pieces_.size() || filled_ == buffer_.size()) read();
    }
    return is_readable_;
  }

  uint64_t finish() {
    read();
    return is_readable_ ? XXH64_digest(&state_) : 0;
  }

 private:
  void read() {
    const iovec into{buffer_.data(), filled_};
    const ssize_t got = process_vm_readv(getpid(), &into, 1, pieces_.data(), count_, 0);
    is_readable_ = is_readable_ && got == static_cast<ssize_t>(filled_);
    XXH64_update(&state_, buffer_.data(), filled_);
    count_ = filled_ = 0;
  }

  XXH64_state_t state_{};
  std::array<char, size_t{128} << 10U> buffer_{};
  std::array<iovec, 1024> pieces_{};
  size_t count_ = 0;
  size_t filled_ = 0;
  bool is_readable_ = true;
};

}  // namespace

uint64_t content_hash(const HostSide& host) {
  const uint64_t start = now();
  Hasher& hasher = ThreadLocal<Hasher>::get();
  hasher.reset();
  const auto [width, height, depth] =
      host.copy.shape[0] != 0 ? host.copy.shape : Triple{host.copy.bytes, 1, 1};
  for (uint64_t row = 0; row < height * depth; ++row) {
    const uint64_t offset = row / height * host.side.slice_pitch + row % height * host.side.pitch;
    if (!hasher.add(host.side.address + offset, width)) break;
  }
  const uint64_t hash = hasher.finish();
  emit_stall(pb::Stall::Reason::HASHING, start);
  return hash;
}

}  // namespace xfertrace
