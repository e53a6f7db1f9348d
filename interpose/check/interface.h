// What libxfertrace_check.so calls in libxfertrace.so.
#pragma once

#include <cstddef>

extern "C" {

[[gnu::visibility("default")]] void xfertrace_check_start_v1();

// Called before `function` releases memory. `bytes` is 0 for a heap block, whose size `size_of`
// then gives, unless `size_of` is null.
[[gnu::visibility("default")]] void xfertrace_check_release_v1(const char* function, void* address,
                                                               size_t bytes,
                                                               size_t (*size_of)(void*),
                                                               const void* caller);
}
