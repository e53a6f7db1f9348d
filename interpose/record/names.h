#pragma once

#include <string_view>

#include "record/events.h"

namespace xfertrace {

// Defines `text` in the trace, once.
Name intern(std::string_view text);

}  // namespace xfertrace
