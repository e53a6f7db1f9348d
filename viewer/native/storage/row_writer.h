#pragma once

#include <string>
#include <vector>

#include "storage/batch_queue.h"
#include "storage/parquet_file.h"
#include "storage/words.h"

namespace xfertrace {

// A column, and where in a row's struct its eight bytes are.
struct RowField {
  ParquetColumn column;
  size_t offset;
};

// Writes rows of words as a Parquet file, a page at a time.
class PageWriter {
 public:
  PageWriter(const std::string& path, const std::vector<RowField>& fields, size_t row_words);

  void write(Words rows);
  void finish() { file_.finish(); }

 private:
  ParquetFile file_;
  std::vector<size_t> places_;
  size_t row_words_;
};

// Collects rows, and has another thread encode and write them.
template <Plain Row>
class RowWriter {
 public:
  RowWriter(const Workspace& workspace, const std::string& path,
            const std::vector<RowField>& fields)
      : pages_(path, fields, kWordsIn<Row>),
        rows_(workspace, kPageRows, [this](std::span<const Row> rows) {
          pages_.write({words_of(rows[0]).data(), rows.size() * kWordsIn<Row>});
        }) {}

  void add(const Row& row) { rows_.add(row); }

  void finish() {
    rows_.finish();
    pages_.finish();
  }

 private:
  // DuckDB's vectors are this long.
  static constexpr size_t kPageRows = 2048;

  PageWriter pages_;
  BatchQueue<Row> rows_;
};

}  // namespace xfertrace
