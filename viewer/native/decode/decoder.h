// Turns records into tables, one for each repeated message field of proto/trace.proto, with a
// column for each field. It knows the schema only through the generated descriptor.
//
// A `_delta` field loses its suffix and becomes absolute. An enum becomes its name. Each row also
// has an `id`, unless its message does, and a nested one has its `parent`'s id and its `position`.
#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <protozero/pbf_reader.hpp>
#include <span>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "decode/chunk_reader.h"
#include "decode/validation.h"

namespace xfertrace {

// In Arrow's layout. viewer/xfertrace/native.py has the same numbers.
struct Column {
  enum class Type : int32_t { kInteger, kBoolean, kText, kBytes, kIntegers };

  std::string name;
  Type type = Type::kInteger;
  std::vector<int64_t> integers{};
  std::string bytes{};
  std::vector<int64_t> offsets{0};
};

// By value. `field` is one of `message`, and has no names unless it is an enum.
std::vector<std::string_view> enum_names(std::string_view message, std::string_view field);

struct Table {
  // While it is called, the table's `operator[]`, `list` and `text` give the row's fields.
  using Observer = std::function<void(const Table& row, int64_t id)>;

  struct Field {
    bool is_known = false;
    bool is_signed = false;
    bool is_delta = false;
    Column::Type type = Column::Type::kInteger;
    std::vector<std::string_view> enum_names{};
    Table* child = nullptr;
    size_t column = 0;
    validation::Limits limits{};
    // The last row's value, which a delta is added to.
    uint64_t base = 0;
    // The row being read.
    uint64_t number = 0;
    std::string_view text{};
    std::vector<int64_t> list{};
  };

  int64_t operator[](auto field) const {
    return static_cast<int64_t>(fields[static_cast<size_t>(field)].number);
  }
  [[nodiscard]] std::span<const int64_t> list(auto field) const {
    return fields[static_cast<size_t>(field)].list;
  }
  [[nodiscard]] std::string_view text(auto field) const {
    return fields[static_cast<size_t>(field)].text;
  }

  std::string name;
  std::vector<Column> columns{};
  std::vector<Field> fields{};  // by number
  bool has_own_id = false;
  bool is_nested = false;
  int64_t next_id = 0;
  int64_t rows = 0;
  // The values so far of its unique field; for calls, their ids.
  validation::IdSet seen{};
  // A record has few of its fields, so loops go over these masks, with a bit for each field. They
  // have the fields that the current row has, and those that must be checked even if it lacks them.
  uint64_t present = 0;
  uint64_t always_checked = 0;
  // The fields that have any limits.
  uint64_t limited = 0;
  Observer observer{};
  bool is_stored = true;
  // Its records are passed over unread, and only counted in `next_id`.
  bool is_skipped = false;
};

class Decoder {
 public:
  Decoder();

  // Returns false if any record was left out. One with an impossible value costs only itself, and
  // a malformed or repeated one costs all that follow it.
  bool decode(const ChunkRecords& records);

  // The observer is called for each row that is kept. A nested row comes before its parent, which
  // may yet be left out.
  void observe(std::string_view table, Table::Observer observer);
  // Like `observe`, but the table's rows are then not stored.
  void divert(std::string_view table, Table::Observer observer);

  // From now on, appends the bytes of each record that is not diverted. Null ends that.
  void keep_stored_records_in(std::string* bytes) { kept_bytes_ = bytes; }
  // Whether each decoder would have kept the same rows, had it also been given the other's chunks.
  [[nodiscard]] bool is_independent_of(const Decoder& other) const;

  // For an observer: the bytes of the record that is being read, with its tag.
  [[nodiscard]] std::string_view record() const { return record_; }

  Table& table_named(std::string_view name);
  void clear_rows();

  // Forgets the ids seen so far, so that they do not count as repeated.
  void forget_ids();

  [[nodiscard]] int64_t rows() const;

  [[nodiscard]] const std::deque<Table>& tables() const { return tables_; }

 private:
  Table& add_table(std::string_view name, std::string_view message, bool is_nested);
  bool read_row(Table& table, protozero::pbf_reader message, int64_t parent, int64_t position);
  bool is_valid(Table& table, int64_t id, int64_t parent);

  std::deque<Table> tables_;
  std::string* kept_bytes_ = nullptr;
  std::string_view record_;
  std::vector<Table*> by_chunk_field_;
  Table* calls_ = nullptr;
  Table* returns_ = nullptr;
  int64_t rows_in_chunk_ = 0;
  // Calls that asked for so much that they cannot have succeeded.
  std::unordered_set<int64_t> oversized_calls_;
};

}  // namespace xfertrace
