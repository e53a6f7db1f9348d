#include "record/chunk.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <protozero/types.hpp>
#include <utility>

#include "base/processor.h"
#include "framing.h"
#include "trace_fields.h"

namespace xfertrace {
namespace {

using protozero::pbf_wire_type;

template <class Field>
char tag(Field field, pbf_wire_type type) {
  return static_cast<char>(static_cast<uint32_t>(field) << 3U | static_cast<uint32_t>(type));
}

template <class Field, class Number>
void put_fixed(char* at, Field field, Number value) {
  at[-1] = tag(field, sizeof value == 8 ? pbf_wire_type::fixed64 : pbf_wire_type::fixed32);
  std::memcpy(at, &value, sizeof value);
}

uint64_t as_number(std::string_view eight_bytes) {
  uint64_t number = 0;
  std::memcpy(&number, eight_bytes.data(), sizeof number);
  return number;
}

using Word = std::array<char, sizeof(uint64_t)>;

// Returns the tag and four-byte length of a length-delimited field whose total size, this prefix
// included, is `size`.
template <class Field>
Word length_prefix(Field field, size_t size) {
  const size_t length = size - framing::kLengthPrefixSize;
  const auto group = [length](unsigned index, unsigned more) {
    return static_cast<char>((length >> (7 * index) & 0x7FU) | more);
  };
  return {tag(field, pbf_wire_type::length_delimited), group(0, 0x80), group(1, 0x80),
          group(2, 0x80), group(3, 0)};
}

}  // namespace

void write_file_header(char* header) {
  using namespace framing::file;
  using Field = pb::Trace::Field;
  put_fixed(header + kMagicAt, Field::magic, as_number(framing::kMagic));
  put_fixed(header + kMajorAt, Field::format_major, framing::kFormatMajor);
  put_fixed(header + kMinorAt, Field::format_minor, framing::kFormatMinor);
  put_fixed(header + kLostCallsAt, Field::lost_calls, uint64_t{0});
  put_fixed(header + kExitTimeAt, Field::exit_time, uint64_t{0});
  put_fixed(header + kSizeAt, Field::size, uint64_t{kHeaderSize});
}

Chunk::Chunk(Region region, uint64_t first_call)
    : region_(region),
      first_call_(first_call),
      capacity_(region.bytes.size() - framing::chunk::kHeaderSize) {
  using namespace framing::chunk;
  using Field = pb::Chunk::Field;
  char* start = region.bytes.data();
  std::ranges::copy(length_prefix(pb::Trace::Field::chunks, region.bytes.size()), start);
  put_fixed(start + kMarkerAt, Field::marker, as_number(framing::kChunkMarker));
  put_fixed(start + kFirstCallAt, Field::first_call, first_call);
  put_fixed(start + kCommittedAt, Field::committed, uint32_t{0});
  put_fixed(start + kSealAt, Field::seal, uint64_t{0});
  std::ranges::copy(length_prefix(Field::padding, capacity_), records());
}

char* Chunk::records() const { return region_.bytes.data() + framing::chunk::kHeaderSize; }

bool Chunk::append(std::string_view record, size_t spare) {
  const size_t start = committed_.load(std::memory_order_relaxed);
  const size_t end = start + record.size();
  if (end + spare + sizeof(Word) > capacity_) return false;

  // The free end of the chunk is a padding field, whose content readers ignore. All but the first
  // eight bytes of the record, and the prefix of the new padding, are first written inside that
  // content. A single store of those eight bytes then overwrites the old padding's prefix, which
  // makes the whole record appear at once.
  const Word padding = length_prefix(pb::Chunk::Field::padding, capacity_ - end);
  char* at = records() + start;
  Word head{};
  if (record.size() >= head.size()) {
    std::memcpy(head.data(), record.data(), head.size());
    std::ranges::copy(record.substr(head.size()), at + head.size());
    std::ranges::copy(padding, at + record.size());
  } else {
    std::array<char, 2 * sizeof(Word)> both{};
    std::ranges::copy(padding, std::ranges::copy(record, both.begin()).out);
    std::memcpy(head.data(), both.data(), head.size());
    std::memcpy(at + head.size(), both.data() + head.size(), record.size());
  }
  processor::publish(at, std::bit_cast<uint64_t>(head));
  processor::publish(region_.bytes.data() + framing::chunk::kCommittedAt,
                     static_cast<uint32_t>(end));
  committed_.store(end, std::memory_order_release);
  return true;
}

void Chunk::seal() {
  const std::string_view committed(records(), committed_.load(std::memory_order_acquire));
  processor::publish(region_.bytes.data() + framing::chunk::kSealAt,
                     framing::seal_of(committed, first_call_));
  is_seal_taken_ = false;
}

// The chunk's own thread may be appending, so only what is committed is read.
std::vector<Chunk::Part> Chunk::take_changes() {
  using namespace framing::chunk;
  std::vector<Part> parts;
  const auto at = [this](size_t offset) { return region_.offset + static_cast<off_t>(offset); };
  const size_t end = committed_.load(std::memory_order_acquire);
  if (const size_t start = std::exchange(taken_, end); start != end) {
    const Word padding = length_prefix(pb::Chunk::Field::padding, capacity_ - end);
    std::string added(records() + start, end - start);
    parts.push_back({added.append(padding.data(), padding.size()), at(kHeaderSize + start)});
    const auto mark = std::bit_cast<std::array<char, 4>>(static_cast<uint32_t>(end));
    parts.push_back({{mark.data(), mark.size()}, at(kCommittedAt)});
  }
  if (!std::exchange(is_seal_taken_, true)) {
    parts.push_back({{region_.bytes.data() + kSealAt, sizeof(uint64_t)}, at(kSealAt)});
  }
  return parts;
}

}  // namespace xfertrace
