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

  // Fills in the row's `staged` and inspections, and gives it the segments of the program's own
  // array. Its times must have been set.
  void describe(CopyRow& row) {
    row.staged = {};
    row.inspection = row.receiver = 0;
    if (is_in_trace_ && row.batch_item == kNull && row.in_graph == 0) look_up(row);
  }

 private:
  // A `Staging` of proto/trace.proto.
  struct Piece {
    int64_t call, time, kind, duration, bytes, address, memory, host_memory, segments;
    int64_t label, stack, search, is_estimate, is_tentative, extent;
  };

  // The temporaries of one place and size whose arrays were seen.
  struct SeenTemporaries {
    Piece first;
    // The calls of the second and the last.
    int64_t second_call = 0, last_call = 0;
    int64_t count = 0;
    bool do_all_agree = true;
  };

  static bool are_of_one_array(const std::vector<Piece>& pieces);
  std::optional<Piece> like_later_arrays(CopyRow& row, const Piece& unseen);
  int64_t inspection_of(int64_t series, int64_t call);
  void add_piece(const Table& row);
  void look_up(CopyRow& row);
  void describe_staging(CopyRow& row, const std::vector<Piece>& pieces);

  const Definitions& definitions_;
  bool is_in_trace_ = false;
  Pages<Piece, 2> pieces_;
  // For each call, its inspection and its receiver.
  Lookup inspections_;
  // By place and bytes.
  std::unordered_map<std::array<int64_t, 2>, SeenTemporaries, HashOfWords> seen_temporaries_;
  std::vector<Piece> own_pieces_;
};

}  // namespace xfertrace::tables
