// What a witness and the supervisor say to each other, on the witness's standard input, a socket.
// The witness sends one byte for each signal that it gets: the signal's number.
#pragma once

#include <sys/signalfd.h>

#include <cstring>

namespace xfertrace::supervisor {

// The supervisor sends this, and gets it back once all signals so far have been reported.
inline constexpr char kCatchUp = 0;

// A descriptor from which the process reads its signals, all of which it must have blocked.
inline int open_signal_descriptor() {
  sigset_t all;
  // sigfillset would leave out the two signals that glibc uses.
  std::memset(&all, 0xFF, sizeof all);
  return signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
}

}  // namespace xfertrace::supervisor
