// Reports each signal that it gets to the supervisor, and signal_relay.h says why. It is started
// with all signals blocked. It is a program of its own so that `pkill xfertrace`, `killall` and
// `pidof` do not take it for the supervisor.
#include "witness.h"

#include <poll.h>
#include <unistd.h>

#include <array>

int main() {
  using namespace xfertrace::supervisor;
  const int signals = open_signal_descriptor();
  std::array<pollfd, 2> sources = {{{STDIN_FILENO, POLLIN, 0}, {signals, POLLIN, 0}}};
  while (signals >= 0 && poll(sources.data(), sources.size(), -1) >= 0) {
    char request = 0;
    const bool is_asked = sources[0].revents != 0;
    if (is_asked && read(STDIN_FILENO, &request, 1) != 1) return 0;
    for (signalfd_siginfo signal{}; read(signals, &signal, sizeof signal) > 0;) {
      const auto number = static_cast<char>(signal.ssi_signo);
      if (write(STDIN_FILENO, &number, 1) != 1) return 0;
    }
    if (is_asked && write(STDIN_FILENO, &kCatchUp, 1) != 1) return 0;
  }
  return 1;
}
