#include "record/guarded.h"

#include "base/locals.h"
#include "record/messages.h"
#include "record/trace_file.h"

namespace xfertrace {

void give_up_for_lack_of_memory() noexcept {
  if (has_given_up.exchange(true)) return;
  if (TraceFile* file = ProcessLocal<TraceFile>::find()) file->note_lack_of_memory();
  print_text("xfertrace: out of memory; the program runs on untraced\n");
}

}  // namespace xfertrace
