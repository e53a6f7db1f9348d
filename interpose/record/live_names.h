// Gets source locations and variable names for notify lines from the helper process, while the
// program runs.
#pragma once

#include <string>
#include <vector>

#include "record/settings.h"
#include "record/writer.h"

namespace xfertrace {

void keep_for_helper(std::string_view record);

// Like emit(), for the records that names are worked out from. With notify lines on, it also queues
// the record for the helper, which cannot rely on the trace file: that may be buffered, or not be
// written at all.
template <class Record>
void emit_definition(const Record& record) {
  emit(record);
  if (settings().notify != 0) keep_for_helper(Encoder().encode(record));
}

struct LiveNames {
  std::string place = "file=? function=? line=?";
  // One for each copy.
  std::vector<std::string> variables;
};

// Returns the names for a call, from a cache or else from the helper. `was_searched` says that the
// call's pointers were searched for, so that its names may depend on its addresses.
LiveNames live_names(const event::Call& call, uint64_t id, bool was_searched);

}  // namespace xfertrace
