// Loading a library for the recorder's own use, without changing what the program loads later.
//
// Before glibc searches for a library by name, it compares that name with the SONAME of each one
// that is loaded, even with RTLD_LOCAL. If the recorder had plainly loaded a toolkit's
// libcupti.so.13, then `import torch` would get that copy, and not the newer one in its own wheel.
#pragma once

#include <string>

namespace xfertrace {

// Like dlopen, for a path that contains a slash. If this call loads the library, its SONAME is
// hidden from later requests by name until the program opens the same file by its path. If a search
// by the program ends at that file, it also gets the loaded library, as glibc never loads one file
// twice.
void* open_without_soname(const std::string& path);

}  // namespace xfertrace
