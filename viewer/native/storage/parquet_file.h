// A writer of the Parquet that DuckDB reads the tables from. docs/architecture.md says why it is
// not Arrow's.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace xfertrace {

// Stands for null in a nullable column. As the bits of a double, it is -0.
inline constexpr int64_t kNull = INT64_MIN;

struct ParquetColumn {
  enum class Type : uint8_t { kInteger, kBoolean, kReal, kEnum, kText, kBytes, kIntegers };

  std::string name;
  Type type = Type::kInteger;
  bool is_nullable = false;
  // The names of an enum's values. Any other value is written as "UNKNOWN".
  std::vector<std::string_view> names{};
};

// Give each column a page of the same rows, then call `end_rows`.
class ParquetFile {
 public:
  ParquetFile(const std::string& path, std::vector<ParquetColumn> columns);
  ParquetFile(const ParquetFile&) = delete;
  ParquetFile& operator=(const ParquetFile&) = delete;
  ~ParquetFile();

  // For integers, booleans, enums and the bits of reals. It changes the values.
  void add_page(size_t column, std::span<int64_t> values);
  // For a page whose rows all have one value, as most do. It repeats the bytes of the last such
  // page if it can.
  void add_constant_page(size_t column, int64_t value, size_t rows);
  // For the other types, in Arrow's layout.
  void add_page(size_t column, std::span<const int64_t> offsets, std::string_view bytes);
  void add_page(size_t column, std::span<const int64_t> offsets, std::span<const int64_t> items);
  void end_rows(size_t count);

  void finish();

 private:
  // A column's part of the open row group.
  struct Chunk {
    std::string pages;
    int64_t values = 0, nulls = 0;
    int64_t least = INT64_MAX, most = INT64_MIN;
    // The last page of one value, and where it is in `pages`.
    struct {
      int64_t value;
      size_t rows, offset, size;
    } constant{};
  };

  void end_page(size_t column, size_t values);
  std::string write_chunk(const ParquetColumn& column, Chunk& chunk);
  void write_row_group();
  void write(std::string_view bytes);

  std::vector<ParquetColumn> columns_;
  std::vector<Chunk> chunks_;
  std::vector<std::string> row_groups_;
  std::string page_, unwritten_;
  std::vector<int64_t> levels_;
  int64_t open_rows_ = 0, rows_ = 0, size_ = 0;
  int descriptor_;
};

}  // namespace xfertrace
