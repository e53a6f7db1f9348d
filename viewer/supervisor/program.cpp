#include "program.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <tuple>

#include "signal_relay.h"
#include "viewer.h"

namespace xfertrace::supervisor {
namespace {

// The statuses that a shell gives for a command that it cannot run.
constexpr int kNotExecutable = 126;
constexpr int kNotFound = 127;

// These may interrupt or stop the report. Any other signal was meant for the program, as is the
// SIGUSR1 that a batch system sends for a checkpoint.
constexpr SignalSet kForReport =
    only(SIGINT) | only(SIGTERM) | only(SIGHUP) | only(SIGQUIT) | only(SIGTSTP) | only(SIGTTOU);

// Called just after exec has failed. Returns the exit status.
int explain_failure(const Plan& plan) {
  const int error = errno;
  set_blocked(kAllSignals);
  say("cannot run " + plan.name + ": " + std::strerror(error));
  return error == ENOENT ? kNotFound : kNotExecutable;
}

// The traced program's process. It waits before exec until `start` is called, so that the witnesses
// of signal_relay.h are running first.
class Program {
 public:
  Program(const Plan& plan, const Inheritance& inheritance) {
    std::array<int, 2> ends{};
    checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()),
            "cannot make a socket");
    // SIGKILL cannot be passed on, so the kernel is asked to send it when the supervisor dies.
    pid_ = start_child(SIGKILL, [&] {
      char start = 0;
      if (read(ends[1], &start, 1) != 1) return;
      inheritance.restore();
      std::ignore = write(ends[1], &kBeforeExec, 1);
      execute(plan.command[0], plan.command, environment_with(plan.settings));
      const int status = explain_failure(plan);
      std::ignore = write(ends[1], &kAfterExec, 1);
      _exit(status);
    });
    close(ends[1]);
    socket_ = ends[0];
  }

  [[nodiscard]] pid_t pid() const { return pid_; }

  void start() const { send(socket_, &kBeforeExec, 1, MSG_NOSIGNAL); }

  // For a process that has ended: false if a signal ended it before exec, or if exec failed.
  [[nodiscard]] bool has_run() const { return read_all(socket_) == std::string{kBeforeExec}; }

 private:
  static constexpr char kBeforeExec = 'b';
  static constexpr char kAfterExec = 'a';

  pid_t pid_;
  int socket_;
};

// Whatever becomes of the report, the caller gets the program's status.
void report(Words command, int status, SignalRelay& relay) {
  command.push_back(std::to_string(WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status)));
  // The viewer gets the terminal's width from its standard descriptors, and the supervisor has
  // closed all of them but standard error.
  dup2(STDERR_FILENO, STDOUT_FILENO);
  try {
    const Viewer viewer(command, ~kForReport);
    std::ignore = viewer.conclude(relay.relay_until_end(viewer.pid()));
  } catch (const std::exception& error) {
    say(error.what());
  }
}

int supervise(const Plan& plan, const Inheritance& inheritance) {
  SignalRelay relay(plan.caller);
  const Program program(plan, inheritance);
  close_inherited_descriptors(STDERR_FILENO);
  relay.start_witnesses(plan.witness, plan.command);
  relay.pass_on_early_signals(program.pid());
  program.start();
  const int status = relay.relay_until_end(program.pid());
  if (program.has_run() && !plan.report.empty()) report(plan.report, status, relay);
  return status;
}

}  // namespace

int follow(const Plan& plan, const Inheritance& inheritance) {
  if (plan.report.empty() && plan.scratch.empty() && plan.caller == 0) {
    inheritance.restore();
    execute(plan.command[0], plan.command, environment_with(plan.settings));
    return W_EXITCODE(explain_failure(plan), 0);
  }
  int status = W_EXITCODE(kErrorStatus, 0);
  try {
    status = supervise(plan, inheritance);
  } catch (const std::exception& error) {
    say(error.what());
  }
  remove_scratch(plan.scratch);
  return status;
}

}  // namespace xfertrace::supervisor
