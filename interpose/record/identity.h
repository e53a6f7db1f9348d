// Who this process is, and which run it belongs to.
#pragma once

#include <string>

#include "record/events.h"

namespace xfertrace {

std::string host_name();

event::Process describe_process();

}  // namespace xfertrace
