#include "evidence/content_hash.h"

#include "evidence/host_reader.h"
#include "framing.h"
#include "record/writer.h"

namespace xfertrace {

uint64_t content_hash(const HostSide& host) {
  const uint64_t start = now();
  XXH64_state_t state{};
  XXH64_reset(&state, 0);
  const bool is_readable = HostReader::read_all(host, [&state](std::span<const char> block) {
    XXH64_update(&state, block.data(), block.size());
    return true;
  });
  emit_stall(pb::Stall::Reason::HASHING, start);
  return is_readable ? XXH64_digest(&state) : 0;
}

}  // namespace xfertrace
