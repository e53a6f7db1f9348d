// Makes each signal reach the supervisor's child once.
//
// A signal for the supervisor's pid alone must be passed on. One for the process group, or for each
// process of a control group in turn, must not be, as the child has its own. The kernel does not
// say which kind a signal is, so the supervisor keeps witnesses: idle processes that nobody has a
// reason to single out. If a witness got the signal too, then so did the child.
#pragma once

#include <sys/signalfd.h>

#include <chrono>
#include <deque>
#include <optional>

#include "process.h"

namespace xfertrace::supervisor {

using Clock = std::chrono::steady_clock;

class Witness {
 public:
  // `command` becomes part of its own command line, so that a `pkill -f` which matches the program,
  // and therefore the supervisor, matches the witness too.
  Witness(const std::string& path, const Words& command, bool leaves_group);
  Witness(const Witness&) = delete;
  Witness& operator=(const Witness&) = delete;
  ~Witness();

  // Negative once the witness is gone.
  [[nodiscard]] int descriptor() const { return socket_; }

  // Takes in the reports that have arrived. Returns whether they answered `catch_up`.
  bool listen();
  // Waits until it has reported all that it got so far, since a busy machine may delay it.
  void catch_up();
  // Whether it has reported this signal. Each report counts once.
  bool take_report(int signal);
  void forget_reports_before(Clock::time_point time);

 private:
  struct Report {
    int signal;
    Clock::time_point time;
  };

  pid_t pid_;
  int socket_;
  std::deque<Report> reports_;
};

class SignalRelay {
 public:
  // If `only_sender` is not 0, signals from anyone else are dropped.
  explicit SignalRelay(pid_t only_sender = 0);

  // Without witnesses, every signal is passed on at once.
  void start_witnesses(const std::string& path, const Words& command);

  // For a child that is new, and still has all signals blocked.
  void pass_on_early_signals(pid_t child);

  // Returns the child's status from waitpid. While the child is stopped, so is the supervisor.
  int relay_until_end(pid_t child);

 private:
  struct Arrival {
    signalfd_siginfo signal;
    Clock::time_point due;
  };

  void wait_for_events();
  void receive();
  void drop_witnessed(Witness& witness);
  void deliver(const signalfd_siginfo& signal, pid_t child);
  void relay(pid_t child);
  void settle_after_end(pid_t child);
  void stop_with(pid_t child, int signal);

  int signals_;
  pid_t only_sender_;
  pid_t waker_ = 0;
  std::deque<Arrival> arrivals_;
  // The witness outside the process group gets only signals that are sent to every process of the
  // job. It is consulted instead of the other if the program moves to a group of its own.
  std::optional<Witness> in_group_;
  std::optional<Witness> outside_group_;
};

}  // namespace xfertrace::supervisor
