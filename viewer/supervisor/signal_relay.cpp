#include "signal_relay.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <stdexcept>
#include <system_error>
#include <thread>
#include <utility>

#include "witness.h"

namespace xfertrace::supervisor {
namespace {

using std::chrono::milliseconds;

// A batch system may signal a job's processes one by one. This is how far apart the supervisor and
// a witness may get that signal. A signal for the supervisor alone is delayed by this much.
constexpr milliseconds kSenderTime{200};
// A witness that takes longer than this to answer has been stopped.
constexpr milliseconds kWitnessTime{2000};
constexpr milliseconds kWakerInterval{100};

bool stops(uint32_t signal) { return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU; }

// The kernel too discards a pending stop when SIGCONT arrives, and the other way round.
bool cancels(uint32_t later, uint32_t earlier) {
  return (later == SIGCONT && stops(earlier)) || (stops(later) && earlier == SIGCONT);
}

bool is_stopped(pid_t process) {
  const int file = open(("/proc/" + std::to_string(process) + "/stat").c_str(), O_RDONLY);
  const std::string status = read_all(file);
  close(file);
  const size_t name_end = status.rfind(") ");
  return name_end != std::string::npos && std::tolower(status[name_end + 2]) == 't';
}

void kill_and_reap(pid_t child) {
  // If it has been reaped already, its pid may be another process's by now.
  if (waitpid(child, nullptr, WNOHANG) != 0) return;
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
}

// Whether the program has left a process group that it would have stayed in without xfertrace. It
// would then have led the group itself, and a call of setpgid, such as `timeout` makes, would have
// changed nothing.
bool misses_group_signals(pid_t child) {
  return getpgrp() == getpid() && getpgid(child) != getpid();
}

}  // namespace

Witness::Witness(const std::string& path, const Words& command, bool leaves_group) {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "cannot make a socket");
  pid_ = start_child(SIGKILL, [&] {
    if (leaves_group) setpgid(0, 0);
    dup2(ends[1], STDIN_FILENO);
    close_inherited_descriptors(STDIN_FILENO);
    Words arguments = {path.substr(path.rfind('/') + 1)};
    arguments.insert(arguments.end(), command.begin(), command.end());
    execute(path, arguments, environment_with({}));
  });
  close(ends[1]);
  socket_ = ends[0];
  catch_up();
  if (socket_ < 0) throw std::runtime_error("cannot start " + path);
}

Witness::~Witness() { kill_and_reap(pid_); }

bool Witness::listen() {
  bool has_caught_up = false;
  char report = 0;
  ssize_t size = 0;
  while ((size = recv(socket_, &report, 1, MSG_DONTWAIT)) > 0) {
    has_caught_up = has_caught_up || report == kCatchUp;
    if (report != kCatchUp) reports_.push_back({report, Clock::now()});
  }
  if (size == 0 || errno != EAGAIN) close(std::exchange(socket_, -1));
  return has_caught_up;
}

void Witness::catch_up() {
  send(socket_, &kCatchUp, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
  pollfd answer{socket_, POLLIN, 0};
  while (!listen() && socket_ >= 0 && poll(&answer, 1, kWitnessTime.count()) > 0) {
  }
}

bool Witness::take_report(int signal) {
  const auto report = std::ranges::find(reports_, signal, &Report::signal);
  if (report == reports_.end()) return false;
  reports_.erase(report);
  return true;
}

void Witness::forget_reports_before(Clock::time_point time) {
  std::erase_if(reports_, [time](const Report& report) { return report.time < time; });
}

SignalRelay::SignalRelay(pid_t only_sender)
    : signals_(checked(open_signal_descriptor(), "cannot wait for signals")),
      only_sender_(only_sender) {}

void SignalRelay::start_witnesses(const std::string& path, const Words& command) {
  in_group_.emplace(path, command, false);
  outside_group_.emplace(path, command, true);
}

void SignalRelay::wait_for_events() {
  std::array<pollfd, 3> sources = {
      {{signals_, POLLIN, 0},
       {in_group_ ? in_group_->descriptor() : -1, POLLIN, 0},
       {outside_group_ ? outside_group_->descriptor() : -1, POLLIN, 0}}};
  int timeout = -1;
  if (!arrivals_.empty()) {
    const auto left = std::chrono::ceil<milliseconds>(arrivals_.front().due - Clock::now());
    timeout = std::max(0, static_cast<int>(left.count()));
  }
  poll(sources.data(), sources.size(), timeout);
}

void SignalRelay::receive() {
  for (signalfd_siginfo signal{}; read(signals_, &signal, sizeof signal) > 0;) {
    const auto sender = static_cast<pid_t>(signal.ssi_pid);
    const bool is_about_child = signal.ssi_signo == SIGCHLD && signal.ssi_code > 0;
    const bool is_own = sender == getpid() || (waker_ != 0 && sender == waker_);
    if (is_about_child || is_own || (only_sender_ != 0 && sender != only_sender_)) continue;
    std::erase_if(arrivals_, [&signal](const Arrival& earlier) {
      return cancels(signal.ssi_signo, earlier.signal.ssi_signo);
    });
    arrivals_.push_back({signal, Clock::now() + (in_group_ ? kSenderTime : milliseconds(0))});
  }
}

// Drops the signals that the witness got too. Real-time signals are queued, so each needs its own
// report. Other signals merge while they are pending, so one report covers all of that number. For
// example, `timeout` signals its child, and then at once the whole group.
void SignalRelay::drop_witnessed(Witness& witness) {
  SignalSet merged = 0;
  std::erase_if(arrivals_, [&](const Arrival& arrival) {
    const auto signal = static_cast<int>(arrival.signal.ssi_signo);
    if ((merged & only(signal)) != 0) return true;
    if (!witness.take_report(signal)) return false;
    if (signal < SIGRTMIN) merged |= only(signal);
    return true;
  });
}

void SignalRelay::deliver(const signalfd_siginfo& signal, pid_t child) {
  const auto number = static_cast<int>(signal.ssi_signo);
  if (in_group_ && in_group_->take_report(number)) {
    // It was for the process group, which the program has left.
    killpg(getpgid(child), number);
    return;
  }
  // What the child sends to its parent is meant for the process that started xfertrace.
  const pid_t receiver = static_cast<pid_t>(signal.ssi_pid) == child ? getppid() : child;
  if (receiver == 0) return;
  if (signal.ssi_code == SI_QUEUE) {
    sigqueue(receiver, number, {.sival_ptr = reinterpret_cast<void*>(signal.ssi_ptr)});
  } else {
    kill(receiver, number);
  }
}

void SignalRelay::relay(pid_t child) {
  const Clock::time_point now = Clock::now();
  const auto is_due = [&] { return !arrivals_.empty() && arrivals_.front().due <= now; };
  if (in_group_ && outside_group_) {
    Witness& inside = *in_group_;
    Witness& outside = *outside_group_;
    for (Witness* witness : {&inside, &outside}) {
      if (arrivals_.empty()) witness->forget_reports_before(now - kSenderTime);
      witness->listen();
      if (is_due()) witness->catch_up();
    }
    receive();
    drop_witnessed(misses_group_signals(child) ? outside : inside);
  } else {
    receive();
  }
  for (; is_due(); arrivals_.pop_front()) deliver(arrivals_.front().signal, child);
}

// Once the child has ended, the signals that it sent to its parent must still be delivered. Those
// that were meant for the child are dropped, or they would reach the report's process.
void SignalRelay::settle_after_end(pid_t child) {
  receive();
  std::erase_if(arrivals_, [child](const Arrival& arrival) {
    return static_cast<pid_t>(arrival.signal.ssi_pid) != child;
  });
  for (Arrival& arrival : arrivals_) arrival.due = {};
  if (!arrivals_.empty()) relay(child);
  arrivals_.clear();
}

void SignalRelay::pass_on_early_signals(pid_t child) {
  receive();
  for (; !arrivals_.empty(); arrivals_.pop_front()) deliver(arrivals_.front().signal, child);
}

// A shell learns that a job has stopped from its own child, which is the supervisor. Someone may
// then continue or kill the program alone, so a process stays awake to continue the supervisor too.
void SignalRelay::stop_with(pid_t child, int signal) {
  const pid_t supervisor = getpid();
  try {
    waker_ = start_child(SIGKILL, [=] {
      while (true) {
        std::this_thread::sleep_for(kWakerInterval);
        if (!is_stopped(child)) kill(supervisor, SIGCONT);
      }
    });
  } catch (const std::system_error&) {
    // Without the waker the supervisor could stay stopped for good, which is worse than running.
    return;
  }
  take_default_action(signal);
  kill_and_reap(waker_);
}

int SignalRelay::relay_until_end(pid_t child) {
  while (true) {
    relay(child);
    // As process 1 of a container, the supervisor also has to reap orphans.
    int status = 0;
    for (pid_t changed = 0; (changed = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
      if (changed != child) continue;
      if (WIFSTOPPED(status)) {
        stop_with(child, WSTOPSIG(status));
        continue;
      }
      settle_after_end(child);
      return status;
    }
    wait_for_events();
  }
}

}  // namespace xfertrace::supervisor
