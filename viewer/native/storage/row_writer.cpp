#include "storage/row_writer.h"

#include <algorithm>

#include "storage/vectors.h"

namespace xfertrace {
namespace {

std::vector<ParquetColumn> columns_of(const std::vector<RowField>& fields) {
  std::vector<ParquetColumn> columns;
  columns.reserve(fields.size());
  for (const RowField& field : fields) columns.push_back(field.column);
  return columns;
}

// For each word of a row, the bits in which any row differs from the first.
XFERTRACE_VECTORISED std::vector<int64_t> variation_of(std::span<const int64_t> rows,
                                                       size_t width) {
  std::vector<int64_t> bits(width);
  for (size_t row = width; row < rows.size(); row += width) {
    for (size_t word = 0; word < width; ++word) bits[word] |= rows[row + word] ^ rows[word];
  }
  return bits;
}

}  // namespace

PageWriter::PageWriter(const std::string& path, const std::vector<RowField>& fields,
                       size_t row_words)
    : file_(path, columns_of(fields)), row_words_(row_words) {
  for (const RowField& field : fields) places_.push_back(field.offset / sizeof(int64_t));
}

void PageWriter::write(Words rows) {
  const size_t width = row_words_;
  const std::vector<int64_t> variation = variation_of(rows, width);
  std::vector<int64_t> values(rows.size() / width);
  for (size_t column = 0; column < places_.size(); ++column) {
    const int64_t* field = &rows[places_[column]];
    if (variation[places_[column]] == 0) {
      file_.add_constant_page(column, *field, values.size());
      continue;
    }
#pragma GCC unroll 4
    for (size_t row = 0; row < values.size(); ++row) values[row] = field[row * width];
    file_.add_page(column, values);
  }
  file_.end_rows(values.size());
}

}  // namespace xfertrace
