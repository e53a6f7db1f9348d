// The hooks on the C library's copies, reads and allocations. They are put into import tables, and
// only once a process can need them. Each call also covers the modules loaded since the last.
#pragma once

namespace xfertrace::staging {

// For a process that has pinned memory.
void hook_host_copies();

// For a Python process. Only NumPy's and PyTorch's allocations are hooked.
void hook_array_allocations();

}  // namespace xfertrace::staging
