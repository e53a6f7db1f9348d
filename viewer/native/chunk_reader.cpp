#include "chunk_reader.h"

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "framing.h"

namespace xfertrace {
namespace {

template <class Number>
Number number_at(std::string_view bytes, size_t offset) {
  Number number{};
  std::memcpy(&number, bytes.data() + offset, sizeof number);
  return number;
}

// The whole size of a field that starts with a fixed-width length prefix.
uint64_t prefixed_size(std::string_view prefix) {
  uint64_t length = 0;
  for (size_t i = 1; i < std::min(prefix.size(), framing::kLengthPrefixSize); ++i) {
    length |= uint64_t{static_cast<uint8_t>(prefix[i]) & 0x7FU} << (7 * (i - 1));
  }
  return framing::kLengthPrefixSize + length;
}

}  // namespace

ChunkReader::ChunkReader(const std::string& path) : file_(path, std::ios::binary | std::ios::ate) {
  using namespace framing::file;
  if (!file_) throw UnreadableTrace(std::strerror(errno));
  size_ = static_cast<uint64_t>(file_.tellg());
  const std::string_view head = read(0, kHeaderSize);
  if (head.empty()) throw UnreadableTrace("the file is empty");
  if (head.substr(kMagicAt, framing::kMagic.size()) != framing::kMagic) {
    throw UnreadableTrace("not an xfertrace trace");
  }
  if (head.size() < kHeaderSize) throw UnreadableTrace("the file ends inside its header");
  const auto major = number_at<uint32_t>(head, kMajorAt);
  if (major != framing::kFormatMajor) {
    throw UnreadableTrace("trace format " + std::to_string(major) +
                          " needs a newer xfertrace; this one reads format " +
                          std::to_string(framing::kFormatMajor));
  }
  header_ = {number_at<uint64_t>(head, kLostCallsAt), number_at<uint64_t>(head, kExitTimeAt)};
  is_cut_ = size_ < number_at<uint64_t>(head, kSizeAt);
  position_ = kHeaderSize;
}

std::string_view ChunkReader::read(uint64_t offset, uint64_t most) {
  buffer_.resize(std::min(most, size_ - std::min(offset, size_)));
  file_.clear();
  file_.seekg(static_cast<std::streamoff>(offset));
  file_.read(buffer_.data(), static_cast<std::streamsize>(buffer_.size()));
  buffer_.resize(static_cast<size_t>(file_.gcount()));
  return buffer_;
}

uint64_t ChunkReader::find_chunk(uint64_t from) {
  constexpr uint64_t kBlock = uint64_t{64} << 10U;
  for (; from < size_; from += kBlock) {
    const size_t found =
        read(from + framing::chunk::kMarkerAt, kBlock + framing::kChunkMarker.size())
            .find(framing::kChunkMarker);
    if (found != std::string_view::npos) return from + found;
  }
  return size_;
}

std::optional<ChunkRecords> ChunkReader::read_chunk() {
  using namespace framing::chunk;
  const uint64_t start = position_;
  const std::string head(read(start, kHeaderSize));
  if (head.size() < kHeaderSize) {
    is_cut_ = true;
    position_ = size_;
    return std::nullopt;
  }
  const auto first_call = number_at<uint64_t>(head, kFirstCallAt);
  const auto seal = number_at<uint64_t>(head, kSealAt);
  const auto sealed = static_cast<uint32_t>(seal);
  const uint64_t committed = std::max(number_at<uint32_t>(head, kCommittedAt), sealed);
  const uint64_t end = start + prefixed_size(head);
  const uint64_t records_end = start + kHeaderSize + committed;

  // The checksum does not cover the chunk's length, but the padding's length must agree with it.
  const bool is_plausible =
      head.substr(kMarkerAt, 8) == framing::kChunkMarker && records_end <= end;
  const bool ends_as_told =
      is_plausible &&
      records_end + prefixed_size(read(records_end, framing::kLengthPrefixSize)) == end;
  position_ = ends_as_told ? end : find_chunk(start + 1);
  const bool is_cut = is_plausible && end > size_ && position_ >= size_;
  is_cut_ = is_cut_ || is_cut;

  const std::string_view records = is_plausible ? read(start + kHeaderSize, committed) : "";
  const bool is_sound = seal == 0 || (is_cut && records.size() < sealed) ||
                        framing::seal_of(records.substr(0, sealed), first_call) == seal;
  if (is_plausible && is_sound) return ChunkRecords{first_call, records, is_cut};
  // Zeros are space that was reserved for a chunk just as the process died.
  if (head.find_first_not_of('\0') != std::string::npos || position_ < size_ ||
      header_.exit_time != 0) {
    ++damaged_parts_;
  }
  return std::nullopt;
}

std::optional<ChunkRecords> ChunkReader::next() {
  while (position_ < size_) {
    if (std::optional<ChunkRecords> records = read_chunk()) return records;
  }
  return std::nullopt;
}

}  // namespace xfertrace
