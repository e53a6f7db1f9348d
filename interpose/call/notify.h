// The live lines of XFERTRACE_NOTIFY. They keep the words, spaces and key order of PGI_ACC_NOTIFY,
// so that scripts written for it still match.
#pragma once

#include "record/events.h"

namespace xfertrace {

// Prints the lines for a call that succeeded. live_names() explains `was_searched`.
void notify_call(Api api, const event::Call& call, uint64_t id, bool was_searched);

void notify_allocation(Api api, const event::Call& call, const event::Memory& memory);
void notify_release(Api api, const event::Call& call, uint64_t address, uint64_t bytes);

}  // namespace xfertrace
