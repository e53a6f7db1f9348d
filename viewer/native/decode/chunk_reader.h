#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace xfertrace {

// Its message goes after the file's name.
class UnreadableTrace : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct FileHeader {
  uint64_t lost_calls = 0;
  uint64_t exit_time = 0;
  uint64_t size = 0;
  bool has_newer_minor = false;
};

// How far a file had been written at one moment. A recorder only appends, to the file and inside
// each thread's chunk, so whoever reads no further than this gets the same records at any later
// time.
struct Snapshot {
  // Offsets in the file.
  struct CommitMark {
    uint64_t chunk_start;
    uint64_t records_end;
  };

  // Records that are decoded as if they were a chunk.
  struct Piece {
    uint64_t first_call;
    std::string bytes;
  };

  FileHeader header;
  uint64_t size = 0;
  std::vector<CommitMark> marks{};  // in the file's order
  // A reader of an excerpt gets the pieces and the chunks that have marks, and no other chunk.
  // decode/tail.h makes these.
  bool is_excerpt = false;
  std::vector<Piece> pieces{};

  // Python keeps a snapshot as these bytes, and hands them to each reader of the file.
  [[nodiscard]] std::string packed() const;
  static std::optional<Snapshot> unpacked(std::string_view bytes);
};

struct ChunkRecords {
  uint64_t first_call = 0;
  std::string_view bytes;
  bool is_cut = false;  // the file ends among them
};

// A chunk, as far as its head tells.
struct ChunkPlace {
  Snapshot::CommitMark mark;
  uint64_t first_call;
  bool is_sealed;
};

// Finds the chunks of a trace file, skipping those that are damaged. It holds one at a time. The
// file may be growing: chunks that are added after it was opened are not read, and with a snapshot
// nor is anything that was written after that was taken.
class ChunkReader {
 public:
  explicit ChunkReader(const std::string& path, std::string_view packed_snapshot = {});

  // It reads only the chunks' heads, so that their commit marks are close together in time.
  static Snapshot take_snapshot(const std::string& path);

  // Valid until the next call.
  std::optional<ChunkRecords> next();

  // Visits the heads of the chunks from an offset on. Returns the offset of the next chunk to come.
  uint64_t list_chunks(uint64_t from, const std::function<void(const ChunkPlace&)>& visitor);
  // These two give nothing if the chunk is damaged. The records are valid until the next call.
  std::optional<ChunkPlace> place_at(uint64_t start);
  std::optional<ChunkRecords> records_at(Snapshot::CommitMark mark);

  // Moves to the first chunk after the middle of the file, if there is one, and returns its offset.
  uint64_t skip_to_second_half() { return position_ = find_chunk(std::max(size_ / 2, position_)); }

  // The offset of what `next` reads next.
  [[nodiscard]] uint64_t position() const { return position_; }
  [[nodiscard]] uint64_t size() const { return size_; }
  [[nodiscard]] const FileHeader& header() const { return header_; }
  [[nodiscard]] uint64_t damaged_parts() const { return damaged_parts_; }
  [[nodiscard]] bool is_cut() const { return is_cut_; }

 private:
  struct Head;

  void read_header();
  std::string_view read(uint64_t offset, uint64_t most);
  uint64_t find_chunk(uint64_t from);
  std::optional<Head> head_at(uint64_t start);
  uint64_t next_chunk_after(const Head& head);
  [[nodiscard]] uint64_t records_in_snapshot(const Head& head) const;
  [[nodiscard]] bool is_being_added(uint64_t start) const;
  std::optional<ChunkRecords> read_chunk();
  std::optional<ChunkRecords> next_of_excerpt();
  bool skip_unknown_field();
  bool wait_for_writer();
  void skip_damage();

  struct Closer {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  std::unique_ptr<std::FILE, Closer> file_;
  uint64_t size_ = UINT64_MAX;
  uint64_t position_ = 0;
  std::string buffer_;
  FileHeader header_;
  std::vector<Snapshot::CommitMark> marks_;
  bool is_excerpt_ = false;
  std::vector<Snapshot::Piece> pieces_;
  // How many of an excerpt's pieces and marks have been read.
  size_t pieces_read_ = 0, marks_read_ = 0;
  uint64_t damaged_parts_ = 0;
  // The bytes that were read for chunks whose checksum then failed.
  uint64_t wasted_bytes_ = 0;
  int waits_ = 0;
  bool is_cut_ = false;
};

}  // namespace xfertrace
