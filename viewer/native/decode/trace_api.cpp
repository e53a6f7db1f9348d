// The decoder's C interface, which viewer/xfertrace/native.py mirrors. With ctypes, one build
// serves every Python version and needs no Python headers.
#include <algorithm>
#include <memory>

#include "decode/chunk_reader.h"
#include "decode/decoder.h"
#include "decode/tail.h"

using namespace xfertrace;

struct ColumnView {
  const char* table;
  const char* name;
  Column::Type type;
  int64_t rows;
  const void* values;
  int64_t value_bytes;
  const int64_t* offsets;
};

struct Batch {
  const char* error;  // null unless the file cannot be read
  const ColumnView* columns;
  int64_t column_count;
  bool is_last;
  bool is_cut;
  uint64_t damaged_parts;
  uint64_t lost_calls;
  uint64_t exit_time;
};

struct TraceReader {
  std::string path;
  std::string snapshot{};
  std::unique_ptr<ChunkReader> chunks{};
  std::unique_ptr<Tail> tail{};
  Decoder decoder{};
  std::vector<ColumnView> views{};
  uint64_t malformed_chunks = 0;
  std::string error{};
};

namespace {

// Bytes of records. Their columns take some twenty times as much.
constexpr size_t kBatchSize = size_t{4} << 20U;
// More than those bytes hold in a real trace.
constexpr int64_t kBatchRows = int64_t{1} << 19U;

void view_columns(TraceReader& reader) {
  reader.views.clear();
  for (const Table& table : reader.decoder.tables()) {
    for (const Column& column : table.columns) {
      const bool is_text =
          column.type == Column::Type::kText || column.type == Column::Type::kBytes;
      const void* values =
          is_text ? static_cast<const void*>(column.bytes.data()) : column.integers.data();
      const size_t bytes = is_text ? column.bytes.size() : column.integers.size() * sizeof(int64_t);
      reader.views.push_back({table.name.c_str(), column.name.c_str(), column.type, table.rows,
                              values, static_cast<int64_t>(bytes), column.offsets.data()});
    }
  }
}

// The first batch ends here, as it is often all that is wanted.
bool describes_process(const Decoder& decoder) {
  const auto has_part = [](const Table& table) {
    return table.rows > 0 && (table.name == "processes" || table.name == "clock_anchors");
  };
  return std::ranges::count_if(decoder.tables(), has_part) == 2;
}

Batch read_batch(TraceReader& reader) {
  if (!reader.chunks) reader.chunks = std::make_unique<ChunkReader>(reader.path, reader.snapshot);
  reader.decoder.clear_rows();
  bool is_last = false;
  for (size_t bytes = 0; bytes < kBatchSize && reader.decoder.rows() < kBatchRows;) {
    const std::optional<ChunkRecords> records = reader.chunks->next();
    is_last = !records;
    if (is_last) break;
    if (!reader.decoder.decode(*records)) ++reader.malformed_chunks;
    bytes += records->bytes.size();
    if (describes_process(reader.decoder)) break;
  }
  view_columns(reader);
  const ChunkReader& chunks = *reader.chunks;
  return {nullptr,
          reader.views.data(),
          static_cast<int64_t>(reader.views.size()),
          is_last,
          chunks.is_cut(),
          chunks.damaged_parts() + reader.malformed_chunks,
          chunks.header().lost_calls,
          chunks.header().exit_time};
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

TraceReader* xft_trace_open(const char* path) { return new TraceReader{path}; }

// Returns the packed snapshot, which lasts as long as the reader, or null if the file is
// unreadable.
const char* xft_trace_take_snapshot(TraceReader* reader, size_t* size) {
  try {
    reader->snapshot = ChunkReader::take_snapshot(reader->path).packed();
  } catch (const std::exception&) {
    return nullptr;
  }
  *size = reader->snapshot.size();
  return reader->snapshot.data();
}

// Like `xft_trace_take_snapshot`, for the excerpt of `Tail::advance`.
const char* xft_trace_take_excerpt(TraceReader* reader, int64_t horizon, int64_t now,
                                   size_t* size) {
  try {
    if (!reader->tail) reader->tail = std::make_unique<Tail>(reader->path);
    reader->snapshot = reader->tail->advance(horizon, now).packed();
  } catch (const std::exception&) {
    return nullptr;
  }
  *size = reader->snapshot.size();
  return reader->snapshot.data();
}

// Call it before the first batch is read.
void xft_trace_use_snapshot(TraceReader* reader, const char* snapshot, size_t size) {
  reader->snapshot.assign(snapshot, size);
}

// The batch is valid until the next call.
void xft_trace_read(TraceReader* reader, Batch* batch) {
  try {
    *batch = read_batch(*reader);
  } catch (const std::bad_alloc&) {
    *batch = {"there is not enough memory to read it"};
  } catch (const std::exception& error) {
    reader->error = error.what();
    *batch = {reader->error.c_str()};
  }
}

// Decodes bare records in place of a file's. Ids go on from those of earlier calls.
void xft_trace_decode(TraceReader* reader, uint64_t first_call, const char* records, size_t size,
                      Batch* batch) {
  reader->decoder.clear_rows();
  reader->decoder.forget_ids();
  const bool is_whole = reader->decoder.decode({first_call, {records, size}});
  view_columns(*reader);
  *batch = {is_whole ? nullptr : "malformed records", reader->views.data(),
            static_cast<int64_t>(reader->views.size())};
}

void xft_trace_close(TraceReader* reader) { delete reader; }

}  // extern "C"
#pragma GCC visibility pop
