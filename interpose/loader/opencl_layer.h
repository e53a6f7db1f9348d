#pragma once

#include <CL/cl_icd.h>

namespace xfertrace {

// Replaces each hooked function with an entry point that forwards to it.
void wrap_dispatch_table(cl_icd_dispatch& table);

}  // namespace xfertrace
