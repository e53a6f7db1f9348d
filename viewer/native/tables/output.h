#pragma once

#include <deque>
#include <string>

#include "replay/step_file.h"
#include "tables/rows.h"

namespace xfertrace::tables {

// `add` takes a row of any of these tables.
template <class... Rows>
struct RowWriters : RowWriter<Rows>... {
  RowWriters(const Workspace& workspace, const std::string& directory)
      : RowWriter<Rows>(workspace, directory + "/" + Rows::kTable + ".parquet",
                        Columns<Rows>::at(0))... {}

  using RowWriter<Rows>::add...;
  void finish_rows() { (RowWriter<Rows>::finish(), ...); }
};

// A directory with a Parquet file for each table of rows.h, and one named `raw.TABLE` for each
// table that the decoder stores. It also has the file of steps that replay reads.
class Output : public AllRows<RowWriters> {
 public:
  Output(const Workspace& workspace, const std::string& directory)
      : RowWriters(workspace, directory), steps(directory), directory_(directory) {}

  void add_raw(int64_t process, const Decoder& decoder);
  void close();

  replay::StepFile steps;

 private:
  std::string directory_;
  std::deque<ParquetFile> raw_;
};

}  // namespace xfertrace::tables
