#include "decode/chunk_reader.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <ctime>
#include <protozero/exception.hpp>
#include <protozero/pbf_reader.hpp>
#include <thread>
#include <utility>

#include "decode/validation.h"
#include "framing.h"
#include "trace_fields.h"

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

// The whole size of the field that `start` begins with, if `Trace` does not have it yet.
std::optional<uint64_t> unknown_field_size(std::string_view start) {
  try {
    protozero::pbf_reader field(start.data(), start.size());
    if (!field.next() || field.tag() <= static_cast<uint32_t>(pb::Trace::Field::chunks)) return {};
    if (field.wire_type() != protozero::pbf_wire_type::length_delimited) {
      field.skip();
      return start.size() - field.length();
    }
    const char* at = field.data().data();
    const auto length = static_cast<uint32_t>(protozero::decode_varint(&at, at + field.length()));
    return static_cast<uint64_t>(at - start.data()) + length;
  } catch (const protozero::exception&) {
    return {};
  }
}

}  // namespace

std::string Snapshot::packed() const {
  std::string bytes;
  const auto add = [&bytes](std::initializer_list<uint64_t> numbers) {
    bytes.append(reinterpret_cast<const char*>(numbers.begin()), numbers.size() * sizeof(uint64_t));
  };
  add({header.lost_calls, header.exit_time, header.size, header.has_newer_minor ? 1U : 0U, size,
       is_excerpt ? 1U : 0U, marks.size()});
  for (const CommitMark& mark : marks) add({mark.chunk_start, mark.records_end});
  for (const Piece& piece : pieces) {
    add({piece.first_call, piece.bytes.size()});
    bytes += piece.bytes;
  }
  return bytes;
}

std::optional<Snapshot> Snapshot::unpacked(std::string_view bytes) {
  if (bytes.empty()) return {};
  const auto take = [&bytes](size_t count) {
    if (count > bytes.size()) throw UnreadableTrace("its snapshot is cut short");
    return std::exchange(bytes, bytes.substr(count)).substr(0, count);
  };
  const auto next = [&take] { return number_at<uint64_t>(take(sizeof(uint64_t)), 0); };
  Snapshot snapshot{{next(), next(), next(), next() != 0}, next()};
  snapshot.is_excerpt = next() != 0;
  for (uint64_t left = next(); left > 0; --left) snapshot.marks.push_back({next(), next()});
  while (!bytes.empty()) snapshot.pieces.push_back({next(), std::string(take(next()))});
  return snapshot;
}

struct ChunkReader::Head {
  uint64_t first_call;
  uint64_t seal;
  // Offsets in the file.
  uint64_t records_start;
  uint64_t records_end;
  uint64_t end;

  [[nodiscard]] ChunkPlace place() const {
    return {{records_start - framing::chunk::kHeaderSize, records_end}, first_call, seal != 0};
  }
};

ChunkReader::ChunkReader(const std::string& path, std::string_view packed_snapshot)
    : file_(std::fopen(path.c_str(), "rbe")) {
  if (!file_) throw UnreadableTrace(std::strerror(errno));
  read_header();
  // A writer grows the file before it says so in the header, so the header must be read first.
  struct stat status{};
  if (fstat(fileno(file_.get()), &status) != 0) throw UnreadableTrace(std::strerror(errno));
  size_ = static_cast<uint64_t>(status.st_size);
  if (std::optional<Snapshot> snapshot = Snapshot::unpacked(packed_snapshot)) {
    header_ = snapshot->header;
    size_ = std::min(size_, snapshot->size);
    marks_ = std::move(snapshot->marks);
    is_excerpt_ = snapshot->is_excerpt;
    pieces_ = std::move(snapshot->pieces);
  }
  is_cut_ = size_ < header_.size;
  position_ = framing::file::kHeaderSize;
}

Snapshot ChunkReader::take_snapshot(const std::string& path) {
  ChunkReader reader(path);
  Snapshot snapshot{reader.header_, reader.size_};
  // Visiting every chunk of a large job would take minutes on a network file system. After the exit
  // mark, only the destructors of libraries that outlive the recorder can still add a call.
  if (reader.header_.exit_time != 0) return snapshot;
  // A later reader would find a chunk beyond this, which has no commit mark in the snapshot.
  snapshot.size = reader.list_chunks(reader.position_, [&snapshot](const ChunkPlace& chunk) {
    snapshot.marks.push_back(chunk.mark);
  });
  return snapshot;
}

uint64_t ChunkReader::list_chunks(uint64_t from,
                                  const std::function<void(const ChunkPlace&)>& visitor) {
  for (position_ = from; position_ < size_;) {
    const uint64_t start = position_;
    if (const std::optional<Head> head = head_at(start)) {
      visitor(head->place());
      position_ = next_chunk_after(*head);
    } else {
      position_ = find_chunk(start + 1);
      if (is_being_added(start)) return start;
    }
  }
  return size_;
}

std::optional<ChunkPlace> ChunkReader::place_at(uint64_t start) {
  const std::optional<Head> head = head_at(start);
  return head ? std::optional(head->place()) : std::nullopt;
}

std::optional<ChunkRecords> ChunkReader::records_at(Snapshot::CommitMark mark) {
  position_ = mark.chunk_start;
  std::optional<ChunkRecords> records = read_chunk();
  const uint64_t records_start = mark.chunk_start + framing::chunk::kHeaderSize;
  if (records) records->bytes = records->bytes.substr(0, mark.records_end - records_start);
  return records;
}

void ChunkReader::read_header() {
  using namespace framing::file;
  const std::string_view head = read(0, kHeaderSize);
  if (head.empty()) throw UnreadableTrace("the file is empty");
  if (head.substr(kMagicAt, framing::kMagic.size()) != framing::kMagic) {
    throw UnreadableTrace("not an xfertrace trace");
  }
  // A later format may have a shorter header.
  const auto major = head.size() < kMinorAt - 1 ? 0 : number_at<uint32_t>(head, kMajorAt);
  if (major > framing::kFormatMajor) {
    throw UnreadableTrace("trace format " + std::to_string(major) +
                          " needs a newer xfertrace; this one reads format " +
                          std::to_string(framing::kFormatMajor));
  }
  if (head.size() < kHeaderSize) throw UnreadableTrace("the file ends inside its header");
  if (major == 0) throw UnreadableTrace("the header has no format version");
  header_ = {number_at<uint64_t>(head, kLostCallsAt), number_at<uint64_t>(head, kExitTimeAt),
             number_at<uint64_t>(head, kSizeAt),
             number_at<uint32_t>(head, kMinorAt) > framing::kFormatMinor};
  if (header_.exit_time > validation::kLatestTime || header_.lost_calls > validation::kMostCount) {
    header_.exit_time = header_.lost_calls = 0;
    ++damaged_parts_;
  }
}

std::string_view ChunkReader::read(uint64_t offset, uint64_t most) {
  buffer_.resize(std::min(most, size_ - std::min(offset, size_)));
  size_t done = 0;
  while (done < buffer_.size()) {
    const ssize_t count = pread(fileno(file_.get()), buffer_.data() + done, buffer_.size() - done,
                                static_cast<off_t>(offset + done));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) throw UnreadableTrace(std::strerror(errno));
    done += static_cast<size_t>(std::max<ssize_t>(count, 0));
  }
  return std::string_view(buffer_).substr(0, done);
}

// The blocks start small, or a file that is full of markers would be read many times over.
uint64_t ChunkReader::find_chunk(uint64_t from) {
  constexpr uint64_t kLargestBlock = uint64_t{64} << 10U;
  for (uint64_t block = 256; from < size_; block = std::min(2 * block, kLargestBlock)) {
    const size_t found =
        read(from + framing::chunk::kMarkerAt, block + framing::kChunkMarker.size())
            .find(framing::kChunkMarker);
    if (found != std::string_view::npos) return from + found;
    from += block;
  }
  return size_;
}

std::optional<ChunkReader::Head> ChunkReader::head_at(uint64_t start) {
  using namespace framing::chunk;
  const std::string_view bytes = read(start, kHeaderSize);
  if (bytes.size() < kHeaderSize || bytes.substr(kMarkerAt, 8) != framing::kChunkMarker) return {};
  const auto seal = number_at<uint64_t>(bytes, kSealAt);
  const uint64_t committed =
      std::max(number_at<uint32_t>(bytes, kCommittedAt), static_cast<uint32_t>(seal));
  const Head head = {number_at<uint64_t>(bytes, kFirstCallAt), seal, start + kHeaderSize,
                     start + kHeaderSize + committed, start + prefixed_size(bytes)};
  return head.records_end <= head.end ? std::optional(head) : std::nullopt;
}

// The checksum does not cover the chunk's length, but the padding's length must agree with it. In a
// chunk that is being appended to, the padding has moved on.
uint64_t ChunkReader::next_chunk_after(const Head& head) {
  const uint64_t padding = prefixed_size(read(head.records_end, framing::kLengthPrefixSize));
  return head.records_end + padding == head.end ? head.end : find_chunk(head.records_end);
}

// How many bytes of the current chunk's records to use. A chunk that has no mark in the snapshot is
// used whole: its process had exited, or damage hid it.
uint64_t ChunkReader::records_in_snapshot(const Head& head) const {
  const auto mark =
      std::ranges::lower_bound(marks_, position_, {}, &Snapshot::CommitMark::chunk_start);
  const bool is_marked = mark != marks_.end() && mark->chunk_start == position_;
  return (is_marked ? mark->records_end : head.records_end) - head.records_start;
}

// Whether the bytes from `start` to the current position, which are no chunk, are one that a
// recorder is still adding. The size in the header includes a new chunk only once that is laid out.
bool ChunkReader::is_being_added(uint64_t start) const {
  return position_ >= size_ && start >= header_.size && header_.exit_time == 0;
}

// Advances the position only if the chunk is intact.
std::optional<ChunkRecords> ChunkReader::read_chunk() {
  const std::optional<Head> head = head_at(position_);
  if (!head) return {};
  const bool is_cut = head->records_end > size_;
  // In a file that has its full size, that is a wrong length and not a cut.
  if (is_cut && header_.size <= size_ && position_ < header_.size) return {};
  const uint64_t next = next_chunk_after(*head);

  const std::string_view records =
      read(head->records_start, head->records_end - head->records_start);
  const auto sealed = static_cast<uint32_t>(head->seal);
  if (head->seal != 0 && (!is_cut || sealed <= records.size()) &&
      framing::seal_of(records.substr(0, sealed), head->first_call) != head->seal) {
    wasted_bytes_ += next - position_;
    return {};
  }
  const std::string_view used = records.substr(0, records_in_snapshot(*head));
  position_ = next;
  is_cut_ = is_cut_ || is_cut;
  return ChunkRecords{head->first_call, used, is_cut};
}

bool ChunkReader::skip_unknown_field() {
  if (!header_.has_newer_minor) return false;
  const std::string_view start = read(position_, 32);
  if (start.find(framing::kChunkMarker) == framing::chunk::kMarkerAt) return false;
  const std::optional<uint64_t> size = unknown_field_size(start);
  if (!size || *size > size_ - position_) return false;
  position_ += *size;
  return true;
}

// A read can overlap the write of the same chunk, above all where writes are buffered.
bool ChunkReader::wait_for_writer() {
  constexpr int kMostWaits = 3;
  constexpr auto kWait = std::chrono::milliseconds(20);
  constexpr std::time_t kRecentSeconds = 5;
  struct stat status{};
  if (header_.exit_time != 0 || waits_ == kMostWaits || fstat(fileno(file_.get()), &status) != 0 ||
      std::time(nullptr) - status.st_mtime > kRecentSeconds) {
    return false;
  }
  ++waits_;
  std::this_thread::sleep_for(kWait);
  return true;
}

void ChunkReader::skip_damage() {
  // Real damage wastes each byte about once. Chunks that claim to contain each other waste more.
  constexpr uint64_t kMostPasses = 8;
  if (wasted_bytes_ > kMostPasses * size_) {
    throw UnreadableTrace("the lengths of its chunks are impossible");
  }
  const uint64_t start = std::exchange(position_, find_chunk(position_ + 1));
  const bool is_last = position_ >= size_;
  const bool is_cut_in_head = is_last && is_cut_ && size_ - start < framing::chunk::kHeaderSize;
  if (!is_being_added(start) && !is_cut_in_head) ++damaged_parts_;
}

std::optional<ChunkRecords> ChunkReader::next_of_excerpt() {
  if (pieces_read_ < pieces_.size()) {
    const Snapshot::Piece& piece = pieces_[pieces_read_++];
    return ChunkRecords{piece.first_call, piece.bytes};
  }
  while (marks_read_ < marks_.size()) {
    if (std::optional<ChunkRecords> records = records_at(marks_[marks_read_++])) return records;
    ++damaged_parts_;
  }
  return std::nullopt;
}

std::optional<ChunkRecords> ChunkReader::next() {
  if (is_excerpt_) return next_of_excerpt();
  while (position_ < size_) {
    const uint64_t wasted = wasted_bytes_;
    if (std::optional<ChunkRecords> records = read_chunk()) return records;
    if (wasted_bytes_ > wasted && wait_for_writer()) continue;
    if (!skip_unknown_field()) skip_damage();
  }
  return std::nullopt;
}

}  // namespace xfertrace
