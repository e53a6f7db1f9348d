#pragma once

#include <string_view>

#include "record/events.h"

namespace xfertrace {

// Defines `text` in the trace, once, and keeps it for good.
Name intern(std::string_view text);

}  // namespace xfertrace
