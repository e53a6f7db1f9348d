// What libxfertrace_check.so calls in libxfertrace.so.
#pragma once

#include <cstddef>

extern "C" {

[[gnu::visibility("default")]] void xfertrace_check_start_v1();

// Before `function` gives memory back. With 0 bytes it is a heap block, whose size `size_of` gives
// unless that is null.
[[gnu::visibility("default")]] void xfertrace_check_release_v1(const char* function, void* address,
                                                               size_t bytes,
                                                               size_t (*size_of)(void*),
                                                               const void* caller);
}
