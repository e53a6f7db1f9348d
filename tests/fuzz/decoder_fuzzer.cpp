// The chunk reader, the decoder and the tables, on any bytes. `./dev fuzz decoder` runs it.
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <string>

#include "decode/chunk_reader.h"
#include "decode/decoder.h"
#include "framing.h"
#include "tables/tabulate_api.h"

using namespace xfertrace;

namespace {

namespace fs = std::filesystem;

void require(bool condition) {
  if (!condition) std::abort();
}

// The Parquet writer and Python are given these buffers unchecked.
void check_column(const Column& column, size_t rows) {
  if (column.type == Column::Type::kInteger || column.type == Column::Type::kBoolean) {
    return require(column.integers.size() == rows);
  }
  const size_t values = column.integers.size() + column.bytes.size();
  require(column.offsets.size() == rows + 1 && std::ranges::is_sorted(column.offsets));
  require(column.offsets.front() == 0 && static_cast<size_t>(column.offsets.back()) == values);
}

std::vector<int64_t> sorted_column(const Table& table, std::string_view name) {
  std::vector<int64_t> values = std::ranges::find(table.columns, name, &Column::name)->integers;
  std::ranges::sort(values);
  return values;
}

void check_tables(const Decoder& decoder) {
  for (const Table& table : decoder.tables()) {
    for (const Column& column : table.columns) check_column(column, table.rows);
    const std::vector<int64_t> ids = sorted_column(table, "id");
    require(std::ranges::adjacent_find(ids) == ids.end());
    for (const Table::Field& field : table.fields) {
      if (field.child == nullptr) continue;
      for (const int64_t parent : sorted_column(*field.child, "parent")) {
        require(std::ranges::binary_search(ids, parent));
      }
    }
  }
}

std::string as_file(std::string_view bytes) {
  static const int kFile = memfd_create("trace", 0);
  require(ftruncate(kFile, 0) == 0);
  require(pwrite(kFile, bytes.data(), bytes.size(), 0) == static_cast<ssize_t>(bytes.size()));
  // Or the reader would allow for a writer, and sleep.
  const std::array<timespec, 2> long_ago{};
  require(futimens(kFile, long_ago.data()) == 0);
  return "/proc/self/fd/" + std::to_string(kFile);
}

// Returns whether it could be read.
bool read_file(const std::string& path, Decoder& decoder) {
  try {
    ChunkReader chunks(path);
    size_t total = 0;
    while (const std::optional<ChunkRecords> records = chunks.next()) {
      total += records->bytes.size();
      decoder.decode(*records);
    }
    require(total <= fs::file_size(path));
    return true;
  } catch (const UnreadableTrace& refusal) {
    require(*refusal.what() != '\0');
    return false;
  }
}

std::string fixed(char tag, auto value) {
  return tag + std::string(reinterpret_cast<const char*>(&value), sizeof value);
}

// Its writer has not sealed it.
std::string chunk_of(std::string_view records, uint64_t first_call) {
  const auto size = static_cast<uint32_t>(records.size());
  const std::string chunk = '\x09' + std::string(framing::kChunkMarker) + fixed(0x11, first_call) +
                            fixed(0x1D, size) + fixed(0x21, uint64_t{0}) + std::string(records);
  std::string prefix(1, '\x3A');
  for (const unsigned shift : {0, 7, 14, 21}) {
    prefix += static_cast<char>(((chunk.size() >> shift) & 127U) | (shift < 21 ? 128U : 0U));
  }
  return prefix + chunk;
}

std::string file_of(const std::string& chunks) {
  return '\x09' + std::string(framing::kMagic) + fixed(0x15, framing::kFormatMajor) +
         fixed(0x1D, framing::kFormatMinor) + fixed(0x21, uint64_t{0}) + fixed(0x29, uint64_t{0}) +
         fixed(0x31, uint64_t{0}) + chunks;
}

// Whatever the decoder lets through must give tables.
void check_tabulation(const std::string& path, bool is_narrowed, bool has_threads) {
  const fs::path directory =
      fs::temp_directory_path() / ("xfertrace-fuzz-" + std::to_string(getpid()));
  require(fs::create_directory(directory));
  const int64_t device = 1;
  const FileRequest file{path.c_str(), 0, 0, int64_t{1} << 62U, is_narrowed ? &device : nullptr, 1};
  // So that even a short input is sorted in several runs.
  constexpr int64_t kBufferBytes = 1024;
  Tabulation job{&file, 1, directory.c_str(), directory.c_str(), kBufferBytes, has_threads};
  xft_tabulate(&job);
  fs::remove_all(directory);
  require(job.error_number == 0 && job.error[0] == '\0');
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static Decoder decoder;
  decoder.clear_rows();
  decoder.forget_ids();
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  // Few mutations of a file get past its framing, so bare records are tried too.
  const bool is_file = bytes.starts_with("\tXFT");
  const std::string path = is_file ? as_file(bytes) : as_file(file_of(chunk_of(bytes, 1)));
  require(read_file(path, decoder) || is_file);
  check_tables(decoder);
  // This takes ten times as long as the rest.
  if (is_file || decoder.rows() == 0) return 0;
  const bool is_in_halves = size % 5 == 0;
  // After a longer chunk of padding, the records are the file's second half.
  const std::string padding = chunk_of("\x7A\xFF\x7F" + std::string(0x3FFF, '\0'), 0);
  check_tabulation(is_in_halves ? as_file(file_of(padding + chunk_of(bytes, 1))) : path,
                   size % 4 == 0, is_in_halves);
  return 0;
}
