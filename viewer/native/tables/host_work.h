// What the recorder saw on the host around each copy: its staging, and the Python objects behind
// it. Those records come after their calls, so they are sorted by call and looked up.
#pragma once

#include <unordered_map>

#include "decode/decoder.h"
#include "storage/lookup.h"
#include "tables/definitions.h"
#include "tables/rows.h"

namespace xfertrace::tables {

class HostWork {
 public:
  HostWork(const Workspace& workspace, Decoder& decoder, const Definitions& definitions);

  // Fills in the row's `staged` and `inspection`, and gives it the segments of the program's own
  // array. Its times must have been set.
  void describe(CopyRow& row) {
    row.staged = {};
    row.inspection = 0;
    if (is_in_trace_ && row.batch_item == kNull && row.in_graph == 0) look_up(row);
  }

 private:
  // A `Staging` of proto/trace.proto.
  struct Piece {
    int64_t call, time, kind, duration, bytes, address, memory, host_memory, segments;
    int64_t label, stack, search;
  };

  // The temporaries of one place and size whose arrays were seen.
  struct SeenTemporaries {
    Piece first;
    int64_t count = 0;
    bool do_all_agree = true;
  };

  static bool are_of_one_array(const std::vector<Piece>& pieces);
  [[nodiscard]] std::optional<Piece> like_later_arrays(const Piece& unseen) const;
  void add_piece(const Table& row);
  void look_up(CopyRow& row);
  void describe_staging(CopyRow& row, const std::vector<Piece>& pieces) const;

  const Definitions& definitions_;
  bool is_in_trace_ = false;
  Pages<Piece, 2> pieces_;
  // For each call, its inspection.
  Lookup inspections_;
  // By Python place and bytes.
  std::unordered_map<std::array<int64_t, 2>, SeenTemporaries, HashOfWords> seen_temporaries_;
  std::vector<Piece> own_pieces_;
};

}  // namespace xfertrace::tables
