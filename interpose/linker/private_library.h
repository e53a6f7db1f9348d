// Loading a library for the recorder's own use, without changing what the program loads later.
//
// Before glibc searches for a library by name, it compares that name with the SONAME of each one
// that is loaded, even with RTLD_LOCAL. If the recorder had plainly loaded a toolkit's
// libcupti.so.13, then `import torch` would get that copy, and not the newer one in its own wheel.
#pragma once

#include <string>

namespace xfertrace {

// As dlopen, for a path with a slash. If this call loads the library, it does not answer to its
// SONAME until the program opens the same file itself. A search of the program's that ends at that
// file also gets this copy, as glibc never loads one file twice.
void* open_without_soname(const std::string& path);

}  // namespace xfertrace
