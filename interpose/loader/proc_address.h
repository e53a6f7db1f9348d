// cuGetProcAddress, by which the CUDA runtime and most libraries get every driver function.
#pragma once

#include <cuda.h>

#include "loader/invocation.h"

namespace xfertrace {

void get_proc_address_11030(Invocation& invocation, const char*& name, void**& function,
                            int& version, cuuint64_t& flags);
void get_proc_address(Invocation& invocation, const char*& name, void**& function, int& version,
                      cuuint64_t& flags, CUdriverProcAddressQueryResult*& status);

}  // namespace xfertrace
