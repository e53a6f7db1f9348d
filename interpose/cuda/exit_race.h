// At exit the CUDA runtime destroys its state, and another thread that calls it after that crashes.
// Without the recorder, such a process usually ends before that can happen. The recorder makes the
// exit slower, so it compensates by delaying the other threads once the exit has begun.
#pragma once

namespace xfertrace::cuda {

// Call this after each CUDA call. `has_done_work` is false for start-up calls and failed ones.
void delay_if_exiting(bool has_done_work);

}  // namespace xfertrace::cuda
