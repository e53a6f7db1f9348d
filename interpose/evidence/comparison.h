#pragma once

#include "evidence/copy_history.h"
#include "evidence/host_side.h"

namespace xfertrace {

// Records how a copy's host data compares with that of earlier copies, if there is time for it. The
// host memory must now hold what the copy moves, and that must be kLeastComparedBytes or more.
void compare_with_earlier(const HostSide& host, const CopyOrigin& origin);

}  // namespace xfertrace
