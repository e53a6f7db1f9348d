// Gives Kokkos the recorder's callbacks when it looks up those of a tool with dlsym.
//
// Kokkos loads only one tool. If that is the user's, the recorder gets each event and passes it on.
// The callbacks are not exported, as a tool's calls of its own callbacks would then come here.
#pragma once

namespace xfertrace::kokkos {

inline constexpr const char* kCallbackPrefix = "kokkosp_";

// Returns what Kokkos should get for `symbol` of the library `tool`. `found` is the library's own
// function, or null.
void* callback_for(void* tool, const char* symbol, void* found);

}  // namespace xfertrace::kokkos
