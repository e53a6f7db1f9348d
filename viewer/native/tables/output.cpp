#include "tables/output.h"

namespace xfertrace::tables {
namespace {

using Type = ParquetColumn::Type;

Type stored_type(Column::Type type) {
  switch (type) {
    case Column::Type::kInteger: return Type::kInteger;
    case Column::Type::kBoolean: return Type::kBoolean;
    case Column::Type::kText: return Type::kText;
    case Column::Type::kBytes: return Type::kBytes;
    default: return Type::kIntegers;
  }
}

std::vector<ParquetColumn> raw_columns(const Table& table) {
  std::vector<ParquetColumn> columns{{"process"}};
  for (const Column& column : table.columns) {
    columns.push_back({column.name, stored_type(column.type)});
  }
  return columns;
}

void add_table(ParquetFile& file, int64_t process, const Table& table) {
  std::vector<int64_t> values(table.rows, process);
  size_t index = 0;
  file.add_page(index, values);
  for (const Column& column : table.columns) {
    if (column.type == Column::Type::kIntegers) {
      file.add_page(++index, column.offsets, column.integers);
    } else if (column.type == Column::Type::kText || column.type == Column::Type::kBytes) {
      file.add_page(++index, column.offsets, column.bytes);
    } else {
      file.add_page(++index, values = column.integers);
    }
  }
  file.end_rows(table.rows);
}

}  // namespace

void Output::add_raw(int64_t process, const Decoder& decoder) {
  size_t index = 0;
  for (const Table& table : decoder.tables()) {
    if (!table.is_stored) continue;
    if (index == raw_.size()) {
      raw_.emplace_back(directory_ + "/raw." + table.name + ".parquet", raw_columns(table));
    }
    if (table.rows > 0) add_table(raw_[index], process, table);
    ++index;
  }
}

void Output::close() {
  for (ParquetFile& file : raw_) file.finish();
  finish_rows();
}

}  // namespace xfertrace::tables
