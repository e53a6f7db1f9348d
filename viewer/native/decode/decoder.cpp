#include "decode/decoder.h"

#include <algorithm>
#include <bit>
#include <protozero/exception.hpp>
#include <utility>

#include "trace_descriptor.h"
#include "trace_fields.h"

namespace xfertrace {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;
using Type = Column::Type;

static_assert(std::ranges::all_of(pb::kFields, [](auto field) { return field.number < 64; }));

constexpr std::string_view kDeltaSuffix = "_delta";

bool is_message(std::string_view type) {
  return std::ranges::count(pb::kFields, type, &pb::FieldDescriptor::message) > 0;
}

std::vector<std::string_view> names_of(const pb::FieldDescriptor& field) {
  const size_t dot = field.type.find('.');
  const std::string_view scope =
      dot == std::string_view::npos ? field.message : field.type.substr(0, dot);
  std::vector<std::string_view> names;
  for (const pb::EnumValue& value : pb::kEnumValues) {
    if (value.type != field.type.substr(dot + 1)) continue;
    if (value.message != scope && !value.message.empty()) continue;
    names.resize(std::max<size_t>(names.size(), value.number + 1));
    names[value.number] = value.name;
  }
  return names;
}

Type type_of(const pb::FieldDescriptor& field, bool is_enum) {
  if (is_enum) return Type::kText;
  if (field.repeated) return Type::kIntegers;
  if (field.type == "bool") return Type::kBoolean;
  return field.type == "bytes" ? Type::kBytes : Type::kInteger;
}

void append(Column& column, const Table::Field& field) {
  switch (column.type) {
    case Type::kInteger:
    case Type::kBoolean: return column.integers.push_back(static_cast<int64_t>(field.number));
    case Type::kIntegers:
      column.integers.insert(column.integers.end(), field.list.begin(), field.list.end());
      return column.offsets.push_back(static_cast<int64_t>(column.integers.size()));
    case Type::kBytes: column.bytes += field.text; break;
    case Type::kText:
      // A later minor version may add values.
      column.bytes +=
          field.number < field.enum_names.size() ? field.enum_names[field.number] : "UNKNOWN";
      break;
  }
  column.offsets.push_back(static_cast<int64_t>(column.bytes.size()));
}

// protozero keeps only the low 32 bits of a length, and would take a terabyte for an empty record.
bool next_field(pbf_reader& message) {
  if (!message.next()) return false;
  if (message.wire_type() != pbf_wire_type::length_delimited) return true;
  const char* length = message.data().data();
  if (protozero::decode_varint(&length, length + message.length()) > UINT32_MAX) {
    throw protozero::invalid_length_exception();
  }
  return true;
}

void read_value(pbf_reader& message, Table::Field& field) {
  const Type type = field.type;
  if (message.wire_type() == pbf_wire_type::varint && type != Type::kBytes) {
    const uint64_t value = field.is_signed ? message.get_sint64() : message.get_uint64();
    if (type == Type::kIntegers) field.list.push_back(static_cast<int64_t>(value));
    field.number = field.base + value;
  } else if (message.wire_type() == pbf_wire_type::length_delimited && type == Type::kBytes) {
    const protozero::data_view view = message.get_view();
    field.text = {view.data(), view.size()};
  } else if (message.wire_type() == pbf_wire_type::length_delimited && type == Type::kIntegers) {
    for (const uint64_t value : message.get_packed_uint64())
      field.list.push_back(static_cast<int64_t>(value));
  } else {
    message.skip();
  }
}

void append_row(Table& table, int64_t id, int64_t parent, int64_t position) {
  for (const Table::Field& field : table.fields) {
    if (field.is_known) append(table.columns[field.column], field);
  }
  auto added = table.columns.rbegin();
  if (!table.has_own_id) (added++)->integers.push_back(id);
  if (table.is_nested) {
    (added++)->integers.push_back(position);
    added->integers.push_back(parent);
  }
  ++table.rows;
}

void truncate(Table& table, int64_t rows) {
  table.rows = rows;
  for (Column& column : table.columns) {
    if (column.type == Type::kInteger || column.type == Type::kBoolean) {
      column.integers.resize(rows);
      continue;
    }
    column.offsets.resize(rows + 1);
    column.integers.resize(column.type == Type::kIntegers ? column.offsets.back() : 0);
    column.bytes.resize(column.type == Type::kIntegers ? 0 : column.offsets.back());
  }
}

// Drops the nested rows of the row that is being read.
void drop_nested_rows(Table& table) {
  for (const Table::Field& field : table.fields) {
    if (field.child == nullptr || !field.child->is_stored) continue;
    truncate(*field.child, field.child->rows - field.number);
  }
}

void start_row(Table& table) {
  for (uint64_t left = std::exchange(table.present, 0); left != 0; left &= left - 1) {
    Table::Field& field = table.fields[std::countr_zero(left)];
    if (field.is_delta) field.base = field.number;
    field.number = field.base;
    field.text = {};
    field.list.clear();
  }
}

// After one of these, nothing more in the chunk can be trusted.
struct RepeatedId : protozero::exception {};
struct TooManyRows : protozero::exception {};

}  // namespace

std::vector<std::string_view> enum_names(std::string_view message, std::string_view field) {
  for (const pb::FieldDescriptor& described : pb::kFields) {
    if (described.message == message && described.name == field) return names_of(described);
  }
  return {};
}

Decoder::Decoder() {
  for (const pb::FieldDescriptor& field : pb::kFields) {
    if (field.message != "Chunk" || !is_message(field.type)) continue;
    by_chunk_field_.resize(std::max<size_t>(by_chunk_field_.size(), field.number + 1));
    by_chunk_field_[field.number] = &add_table(field.name, field.type, false);
  }
  calls_ = by_chunk_field_[static_cast<size_t>(pb::Chunk::Field::calls)];
  returns_ = by_chunk_field_[static_cast<size_t>(pb::Chunk::Field::returns)];
}

Table& Decoder::add_table(std::string_view name, std::string_view message, bool is_nested) {
  Table& table = tables_.emplace_back(Table{.name = std::string(name), .is_nested = is_nested});
  for (const pb::FieldDescriptor& described : pb::kFields) {
    if (described.message != message) continue;
    table.fields.resize(std::max<size_t>(table.fields.size(), described.number + 1));
    Table::Field& field = table.fields[described.number];
    if (is_message(described.type)) {
      field.child = &add_table(described.name, described.type, true);
      continue;
    }
    field = {.is_known = true,
             .is_signed = described.type.starts_with("sint"),
             .is_delta = described.name.ends_with(kDeltaSuffix),
             .enum_names = names_of(described),
             .column = table.columns.size(),
             .limits = validation::limits_of(described)};
    std::string_view column = described.name;
    if (field.is_delta) column.remove_suffix(kDeltaSuffix.size());
    field.type = type_of(described, !field.enum_names.empty());
    if (field.is_delta || field.limits.lowest > 0 || field.limits.is_unique) {
      table.always_checked |= uint64_t{1} << described.number;
    }
    if (field.limits != validation::Limits{}) table.limited |= uint64_t{1} << described.number;
    table.columns.push_back({std::string(column), field.type});
    table.has_own_id = table.has_own_id || column == "id";
  }
  if (is_nested) table.columns.insert(table.columns.end(), {{"parent"}, {"position"}});
  if (!table.has_own_id) table.columns.push_back({"id"});
  return table;
}

bool Decoder::is_valid(Table& table, int64_t id, int64_t parent) {
  for (uint64_t left = (table.present | table.always_checked) & table.limited; left != 0;
       left &= left - 1) {
    const Table::Field& field = table.fields[std::countr_zero(left)];
    const validation::Limits& limits = field.limits;
    const auto value = static_cast<int64_t>(field.number);
    if (!field.list.empty() && field.list.size() > limits.longest) return false;
    if (value < limits.lowest || value > limits.highest) {
      if (!limits.is_request) return false;
      oversized_calls_.insert(table.is_nested ? parent : id);
    }
    if (limits.is_unique && !table.seen.insert(field.number)) throw RepeatedId();
  }
  if (&table == calls_ && !table.seen.insert(id)) throw RepeatedId();
  return &table != returns_ || table[pb::Return::Field::result] != 0 ||
         !oversized_calls_.contains(table[pb::Return::Field::call_delta]);
}

// Returns whether the row was kept. A row and its nested ones are kept or dropped together.
bool Decoder::read_row(Table& table, pbf_reader message, int64_t parent, int64_t position) {
  const int64_t id = table.next_id++;
  start_row(table);
  bool is_kept = true;
  try {
    if (++rows_in_chunk_ > validation::kMostRowsInChunk) throw TooManyRows();
    while (next_field(message)) {
      Table::Field* field =
          message.tag() < table.fields.size() ? &table.fields[message.tag()] : nullptr;
      if (field != nullptr && field->is_known) {
        table.present |= uint64_t{1} << message.tag();
        read_value(message, *field);
      } else if (field != nullptr && field->child != nullptr &&
                 message.wire_type() == pbf_wire_type::length_delimited) {
        table.present |= uint64_t{1} << message.tag();
        const auto count = static_cast<int64_t>(field->number);
        const bool is_added = read_row(*field->child, message.get_message(), id, count);
        field->number += is_added ? 1 : 0;
        is_kept = is_kept && is_added;
      } else {
        message.skip();
      }
    }
    is_kept = is_kept && is_valid(table, id, parent);
  } catch (const protozero::exception&) {
    drop_nested_rows(table);
    throw;
  }
  if (!is_kept) drop_nested_rows(table);
  if (is_kept && table.is_stored) append_row(table, id, parent, position);
  if (is_kept && table.observer) table.observer(table, id);
  return is_kept;
}

bool Decoder::decode(const ChunkRecords& records) {
  if (records.first_call >> 62U != 0) return false;
  for (Table& table : tables_) {
    for (Table::Field& field : table.fields) field.number = field.base = 0;
  }
  calls_->next_id = static_cast<int64_t>(records.first_call);
  rows_in_chunk_ = 0;
  bool is_whole = true;
  try {
    for (std::string_view rest = records.bytes; !rest.empty();) {
      pbf_reader chunk(rest.data(), rest.size());
      next_field(chunk);
      Table* table = chunk.tag() < by_chunk_field_.size() ? by_chunk_field_[chunk.tag()] : nullptr;
      if (table == nullptr || chunk.wire_type() != pbf_wire_type::length_delimited) {
        chunk.skip();
        rest.remove_prefix(rest.size() - chunk.length());
        continue;
      }
      const pbf_reader message = chunk.get_message();
      record_ = rest.substr(0, rest.size() - chunk.length());
      rest.remove_prefix(record_.size());
      if (table->is_skipped) {
        ++table->next_id;
        continue;
      }
      is_whole = read_row(*table, message, 0, 0) && is_whole;
      if (kept_bytes_ != nullptr && table->is_stored) kept_bytes_->append(record_);
    }
  } catch (const protozero::end_of_buffer_exception&) {
    return is_whole && records.is_cut;
  } catch (const protozero::exception&) {
    return false;
  }
  return is_whole;
}

bool Decoder::is_independent_of(const Decoder& other) const {
  const auto share_no_id = [](const Table& a, const Table& b) { return !a.seen.meets(b.seen); };
  return oversized_calls_.empty() && other.oversized_calls_.empty() &&
         std::ranges::equal(tables_, other.tables_, share_no_id);
}

Table& Decoder::table_named(std::string_view name) {
  return *std::ranges::find(tables_, name, &Table::name);
}

void Decoder::observe(std::string_view table, Table::Observer observer) {
  table_named(table).observer = std::move(observer);
}

void Decoder::divert(std::string_view table, Table::Observer observer) {
  observe(table, std::move(observer));
  table_named(table).is_stored = false;
}

void Decoder::clear_rows() {
  for (Table& table : tables_) truncate(table, 0);
}

void Decoder::forget_ids() {
  for (Table& table : tables_) table.seen = {};
}

int64_t Decoder::rows() const {
  int64_t rows = 0;
  for (const Table& table : tables_) rows += table.rows;
  return rows;
}

}  // namespace xfertrace
