#include "decode/tail.h"

#include <protozero/exception.hpp>
#include <unordered_map>
#include <utility>

#include "trace_fields.h"

namespace xfertrace {
namespace {

// The time of the first copy or launch. Other calls will not do, as an allocation can be written
// long after it was made, when a window opens.
std::optional<int64_t> first_work_in(std::string_view records) {
  using enum pb::Call::Kind;
  uint64_t time = 0;
  try {
    protozero::pbf_reader chunk(records.data(), records.size());
    while (chunk.next(static_cast<uint32_t>(pb::Chunk::Field::calls),
                      protozero::pbf_wire_type::length_delimited)) {
      auto kind = COPY;
      for (protozero::pbf_reader call = chunk.get_message(); call.next();) {
        const bool is_number = call.wire_type() == protozero::pbf_wire_type::varint;
        if (is_number && call.tag() == static_cast<uint32_t>(pb::Call::Field::time_delta)) {
          time += call.get_sint64();
        } else if (is_number && call.tag() == static_cast<uint32_t>(pb::Call::Field::kind)) {
          kind = static_cast<pb::Call::Kind>(call.get_enum());
        } else {
          call.skip();
        }
      }
      if (kind == COPY || kind == KERNEL || kind == GRAPH) return static_cast<int64_t>(time);
    }
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
  return std::nullopt;
}

}  // namespace

// Chunks stand in the order in which they were begun, so the last one that is known to be older
// than the horizon vouches for all before it.
size_t Tail::count_begun_before(int64_t horizon, ChunkReader& reader) const {
  for (size_t count = chunks_.size(); count > 0; --count) {
    const Chunk& chunk = chunks_[count - 1];
    if (chunk.seen < horizon) return count;
    const std::optional<ChunkRecords> records = reader.records_at(chunk.place.mark);
    if (records && first_work_in(records->bytes).value_or(horizon) < horizon) return count;
  }
  return 0;
}

// Of each thread's chunks among these, the last holds the horizon, and the one before it is spared
// too.
void Tail::retire_among_first(size_t count, ChunkReader& reader) {
  constexpr size_t kSpared = 2;
  // The high bits of a call's id tell the threads apart.
  const auto writer_of = [](const Chunk& chunk) { return chunk.place.first_call >> 40U; };
  std::unordered_map<uint64_t, size_t> left;
  for (size_t index = 0; index < count; ++index) ++left[writer_of(chunks_[index])];
  std::vector<Chunk> spared;
  for (size_t index = 0; index < chunks_.size(); ++index) {
    const Chunk& chunk = chunks_[index];
    if (index < count && left[writer_of(chunk)]-- > kSpared && chunk.place.is_sealed) {
      remainder_.retire(chunk.place.mark, reader);
    } else {
      spared.push_back(chunk);
    }
  }
  chunks_ = std::move(spared);
}

Snapshot Tail::advance(int64_t horizon, int64_t now) {
  ChunkReader reader(path_);
  if (reader.size() < listed_until_) throw UnreadableTrace("the file has shrunk");
  for (Chunk& chunk : chunks_) {
    chunk.place = reader.place_at(chunk.place.mark.chunk_start).value_or(chunk.place);
  }
  listed_until_ = reader.list_chunks(
      listed_until_, [&](const ChunkPlace& place) { chunks_.push_back({place, now}); });
  retire_among_first(count_begun_before(horizon, reader), reader);

  Snapshot excerpt{.header = reader.header(), .size = listed_until_, .is_excerpt = true};
  for (const Chunk& chunk : chunks_) excerpt.marks.push_back(chunk.place.mark);
  excerpt.pieces = remainder_.pieces_beside(excerpt.marks, horizon, reader);
  return excerpt;
}

}  // namespace xfertrace
