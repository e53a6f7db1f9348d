#include "record/backlog.h"

#include <array>
#include <new>

#include "record/chunk.h"

namespace xfertrace {

bool Backlog::add(const Record& record) {
  constexpr std::array<size_t, 3> kRoomByPriority = {3U << 20U, 4U << 20U, 8U << 20U};
  const size_t start = chunks_.size();
  const size_t size = record.bytes.size() + Chunk::kOverhead;
  if (start + size > kRoomByPriority.at(static_cast<size_t>(record.priority))) return false;
  try {
    chunks_.reserve(kRoomByPriority.back());
  } catch (const std::bad_alloc&) {
    // A lack of memory may be why the file cannot grow. That can pass, so only this record is
    // dropped, and recording does not stop.
    return false;
  }
  chunks_.resize(start + size);
  Chunk chunk(Region{{chunks_.data() + start, size}}, record.first_call);
  chunk.append(record.bytes);
  chunk.seal();
  if (record.counts_as_call) ++calls_;
  return true;
}

void Backlog::clear() {
  std::string().swap(chunks_);
  calls_ = 0;
}

}  // namespace xfertrace
