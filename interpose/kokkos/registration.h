// Gives the recorder's callbacks to a Kokkos that is about to look for a tool.
//
// They are set with Kokkos' own functions, so the environment stays as it was. If Kokkos goes on to
// load a tool, it replaces them all, and look_up.h takes over.
#pragma once

namespace xfertrace::kokkos {

// Every version of Kokkos reads this variable as it starts, and before it loads a tool.
inline constexpr const char* kFirstToolVariable = "KOKKOS_PROFILE_LIBRARY";

// `caller` is the code that reads the variable. Nothing happens unless its module contains Kokkos.
void register_callbacks(const void* caller);

}  // namespace xfertrace::kokkos
