// At exit the CUDA runtime destroys its state, and a thread that calls it after that crashes.
// Untraced, such a program is usually gone before it happens. The recorder makes an exit take
// longer, so it holds those threads back instead.
#pragma once

namespace xfertrace::cuda {

// After each call. `has_done_work` is false during start-up.
void delay_if_exiting(bool has_done_work);

}  // namespace xfertrace::cuda
