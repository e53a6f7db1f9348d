// Who this process is, and which run it belongs to.
#pragma once

#include <optional>

#include "record/ancestry.h"
#include "record/events.h"

namespace xfertrace {

event::Process describe_process();

// The rank that describe_process() last found. It is empty unless a launcher started several ranks.
std::optional<uint32_t> rank_among_several();

}  // namespace xfertrace
