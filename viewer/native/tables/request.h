#pragma once

#include "tables/rows.h"

namespace xfertrace::tables {

// The number of contiguous pieces on one side of a copy. interpose/record/shape.cpp has the same
// rule.
inline int64_t side_segments(const Copy& copy, int64_t pitch, int64_t slice_pitch) {
  if (pitch == 0 || std::min({copy.width, copy.height, copy.depth}) <= 0) return 1;
  if (copy.height > 1 && pitch != copy.width) return std::max<int64_t>(copy.height * copy.depth, 1);
  return copy.depth > 1 && slice_pitch != copy.width * copy.height ? copy.depth : 1;
}

// Begins the row of a command's copy, with all that follows from the call alone.
inline void describe_request(CopyRow& row, const Command& command, size_t index) {
  const Call& call = command.call;
  const Copy& copy = command.copies[index];
  row.call_id = call.id;
  row.call = call;
  row.copy = copy;
  row.stack = command.stack_of(copy);
  row.finish = call.finish();
  row.segments = std::max(side_segments(copy, copy.source_pitch, copy.source_slice_pitch),
                          side_segments(copy, copy.target_pitch, copy.target_slice_pitch));
  row.is_inferred = copy.is_inferred();
  row.in_graph = command.is_graph();
  row.is_transfer = copy.direction.is_any(Direction::HtoD, Direction::DtoH) &&
                    copy.cause == Cause::REQUEST && copy.bytes > 0;
  row.host_memory = unless_zero(copy.host_memory.value);
  row.batch_item = command.is_batch() ? static_cast<int64_t>(index) : kNull;
  row.hash = unless_zero(call.evidence.hash);
}

}  // namespace xfertrace::tables
