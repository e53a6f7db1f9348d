#pragma once

#include <string_view>

#include "record/events.h"

namespace xfertrace {

// Returns the id of `text`, writing its definition to the trace on first use. The returned pointer
// stays valid for the life of the process.
Name intern(std::string_view text);

}  // namespace xfertrace
