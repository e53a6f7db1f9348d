#include "decoder.h"

#include <algorithm>
#include <protozero/exception.hpp>

#include "trace_descriptor.h"
#include "trace_fields.h"

namespace xfertrace {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;
using Type = Column::Type;

constexpr std::string_view kDeltaSuffix = "_delta";

bool is_message(std::string_view type) {
  return std::any_of(std::begin(pb::kFields), std::end(pb::kFields),
                     [type](const pb::FieldDescriptor& field) { return field.message == type; });
}

std::vector<std::string_view> enum_names(const pb::FieldDescriptor& field) {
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

void read_value(pbf_reader& message, Table::Field& field, Type type) {
  if (message.wire_type() == pbf_wire_type::varint && type != Type::kBytes) {
    const uint64_t value = field.is_signed ? message.get_sint64() : message.get_uint64();
    if (type == Type::kIntegers) field.list.push_back(static_cast<int64_t>(value));
    field.number = field.is_delta ? field.number + value : value;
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

void read_row(Table& table, pbf_reader message, int64_t parent, int64_t position) {
  const int64_t id = table.next_id++;
  for (Table::Field& field : table.fields) {
    if (!field.is_delta) field.number = 0;
    field.text = {};
    field.list.clear();
  }
  while (message.next()) {
    Table::Field* field =
        message.tag() < table.fields.size() ? &table.fields[message.tag()] : nullptr;
    if (field != nullptr && field->is_known) {
      read_value(message, *field, table.columns[field->column].type);
    } else if (field != nullptr && field->child != nullptr &&
               message.wire_type() == pbf_wire_type::length_delimited) {
      read_row(*field->child, message.get_message(), id, static_cast<int64_t>(field->number++));
    } else {
      message.skip();
    }
  }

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

}  // namespace

Decoder::Decoder() {
  for (const pb::FieldDescriptor& field : pb::kFields) {
    if (field.message != "Chunk" || !is_message(field.type)) continue;
    by_chunk_field_.resize(std::max<size_t>(by_chunk_field_.size(), field.number + 1));
    by_chunk_field_[field.number] = &add_table(field.name, field.type, false);
  }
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
             .enum_names = enum_names(described),
             .column = table.columns.size()};
    std::string_view column = described.name;
    if (field.is_delta) column.remove_suffix(kDeltaSuffix.size());
    table.columns.push_back({std::string(column), type_of(described, !field.enum_names.empty())});
    table.has_own_id = table.has_own_id || column == "id";
  }
  if (is_nested) table.columns.insert(table.columns.end(), {{"parent"}, {"position"}});
  if (!table.has_own_id) table.columns.push_back({"id"});
  return table;
}

bool Decoder::decode(const ChunkRecords& records) {
  for (Table& table : tables_) {
    for (Table::Field& field : table.fields) field.number = 0;
  }
  by_chunk_field_[static_cast<size_t>(pb::Chunk::Field::calls)]->next_id =
      static_cast<int64_t>(records.first_call >> 62U == 0 ? records.first_call : 0);
  try {
    for (pbf_reader chunk(records.bytes.data(), records.bytes.size()); chunk.next();) {
      Table* table = chunk.tag() < by_chunk_field_.size() ? by_chunk_field_[chunk.tag()] : nullptr;
      if (table != nullptr && chunk.wire_type() == pbf_wire_type::length_delimited) {
        read_row(*table, chunk.get_message(), 0, 0);
      } else {
        chunk.skip();
      }
    }
  } catch (const protozero::exception&) {
    return false;
  }
  return true;
}

void Decoder::clear_rows() {
  for (Table& table : tables_) {
    table.rows = 0;
    for (Column& column : table.columns) {
      column.integers.clear();
      column.bytes.clear();
      column.offsets.resize(1);
    }
  }
}

}  // namespace xfertrace
