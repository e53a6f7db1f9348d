#include "evidence/host_reader.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/locals.h"

namespace xfertrace {

bool HostReader::read(const HostSide& host, std::span<const Part> parts, const Consumer& consume) {
  HostReader& reader = ThreadLocal<HostReader>::get();
  reader.pieces_ = reader.fetched_ = reader.filled_ = 0;
  const auto [width, height, depth] =
      host.is_contiguous() ? Triple{host.copy.bytes, 1, 1} : host.copy.shape;
  for (auto [offset, bytes] : parts) {
    while (bytes > 0) {
      const uint64_t row = offset / width;
      const uint64_t column = offset % width;
      const uint64_t taken = std::min(bytes, width - column);
      const uint64_t start = row / height * host.side.slice_pitch + row % height * host.side.pitch;
      if (!reader.add(host.side.address + start + column, taken, consume)) return false;
      offset += taken;
      bytes -= taken;
    }
  }
  return reader.fetch() && consume({reader.buffers_->block.data(), reader.filled_});
}

bool HostReader::read_all(const HostSide& host, const Consumer& consume) {
  const Part all{0, host.copy.bytes};
  return read(host, {&all, 1}, consume);
}

bool HostReader::add(uint64_t address, uint64_t bytes, const Consumer& consume) {
  while (bytes > 0) {
    const size_t taken = std::min(bytes, kBlockSize - filled_);
    buffers_->pieces[pieces_++] = {reinterpret_cast<void*>(address), taken};
    address += taken;
    bytes -= taken;
    filled_ += taken;
    const bool is_full = filled_ == kBlockSize;
    if ((is_full || pieces_ == buffers_->pieces.size()) && !fetch()) return false;
    if (!is_full) continue;
    if (!consume(buffers_->block)) return false;
    fetched_ = filled_ = 0;
  }
  return true;
}

bool HostReader::fetch() {
  if (pieces_ == 0) return true;
  const iovec into{buffers_->block.data() + fetched_, filled_ - fetched_};
  const ssize_t got = process_vm_readv(getpid(), &into, 1, buffers_->pieces.data(), pieces_, 0);
  pieces_ = 0;
  fetched_ = filled_;
  return std::cmp_equal(got, into.iov_len);
}

}  // namespace xfertrace
