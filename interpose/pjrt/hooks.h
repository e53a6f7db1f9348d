// JAX asks its plugin for a transfer on the user's thread, and the plugin's own threads make the
// copy later. Only the request has the user's stack and array, so it is hooked too.
#pragma once

namespace xfertrace::pjrt {

inline constexpr const char* kEntryPoint = "GetPjrtApi";

// Takes what `dlsym` found under that name, and returns what the program should get.
void* wrap_entry_point(void* found);

}  // namespace xfertrace::pjrt
