// Opens and closes windows, as the settings, the program and the commands `start` and `stop` ask.
// docs/windows.md has the rules.
#pragma once

#include <cstdint>

namespace xfertrace {

// Call this at the start of each handled call, once the process has a trace. The first applies the
// settings.
void attend_to_windows();

// The program's own switches. Each is ignored unless XFERTRACE_CAPTURE names it.
void note_profiler_call(bool is_start);
void enter_chosen_range();
void leave_chosen_range();

// Has `action` called after each window, with no lock held. It may be called at other times too.
void after_window_closes(void (*action)());

// A stream has begun, or has ended, to be captured into a graph.
void note_graph_capture(bool has_begun);

// From now on, calls outside a window reach their handlers too. It takes no lock, as the program
// may be exiting from a signal handler.
void watch_all_calls();

// For the flusher's thread. The first acts on the clock and on commands, and returns when to call
// it again. The second says that the thread is ending.
uint64_t watch_windows();
void stop_watching_windows();

// How long the process has been recording, up to a time in the present window.
uint64_t time_in_windows(uint64_t time);

// For a forked child, which starts from the settings again.
void forget_windows();

}  // namespace xfertrace
