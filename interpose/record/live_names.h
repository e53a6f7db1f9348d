// Places and names while the program runs, for notify lines.
#pragma once

#include <string>
#include <vector>

#include "record/settings.h"
#include "record/writer.h"

namespace xfertrace {

void keep_for_helper(std::string_view record);

// For the records that names are made from. The helper gets them directly, as the trace file may be
// buffered, or not be written at all.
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

// `was_searched` says that the names may depend on the call's addresses.
LiveNames live_names(const event::Call& call, uint64_t id, bool was_searched);

}  // namespace xfertrace
