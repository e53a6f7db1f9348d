#include "record/name_helper.h"

#include <poll.h>
#include <sched.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "base/descriptor.h"
#include "linker/real_symbols.h"
#include "record/lifetime.h"
#include "record/messages.h"
#include "record/settings.h"

// This is clone() under glibc's other name for it, which ThreadSanitizer does not intercept. That
// tool treats `clone` as a fork, even with shared memory, and would then abort the program when it
// next creates a thread.
extern "C" int libc_clone(int (*body)(void*), void* stack, int flags, void* argument,
                          ...) asm("__clone");

namespace xfertrace {
namespace {

// Starting Python and reading a large program's DWARF can take seconds. This is the longest wait
// for one answer. The total of all waits is limited to this plus a tenth of the run time so far.
constexpr uint64_t kLongestWait = 10 * kSecond;
// With less time left than this, an answer would likely be late, so none is asked for.
constexpr uint64_t kShortestWait = 100 * kMillisecond;

bool is_executable(const std::string& path) { return access(path.c_str(), X_OK) == 0; }

// Returns the command that starts xfertrace. It tries the Python that `xfertrace run` named, then a
// bin/xfertrace in a directory above this library, and then PATH.
std::vector<std::string> find_command() {
  if (!settings().python.empty()) return {settings().python, "-m", "xfertrace"};
  std::string directory(library_of(reinterpret_cast<void*>(find_command)));
  while (directory.starts_with('/')) {
    directory.erase(directory.rfind('/'));
    if (is_executable(directory + "/bin/xfertrace")) return {directory + "/bin/xfertrace"};
  }
  std::string path = environment("PATH") + ":";
  for (size_t end = 0; (end = path.find(':')) != std::string::npos; path.erase(0, end + 1)) {
    const std::string command = path.substr(0, end) + "/xfertrace";
    if (path.starts_with('/') && is_executable(command)) return {command};
  }
  return {};
}

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

struct Launch {
  std::vector<char*> arguments;
  std::vector<char*> environment;
  int listener;
};

// Runs in a short-lived process that shares the program's memory. It closes the program's
// descriptors, starts the helper and exits. The helper is then not a child of the program, and
// keeps none of its files open.
int spawn_and_exit(void* given) {
  const auto& launch = *static_cast<const Launch*>(given);
  const int listener = fcntl(launch.listener, F_DUPFD, STDERR_FILENO + 1);
  dup2(listener, STDIN_FILENO);
  constexpr long kCloseRange = 436;  // glibc before 2.34 has no name for it
  rlimit limit{};
  if (syscall(kCloseRange, STDOUT_FILENO, ~0U, 0) != 0 && getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    for (rlim_t number = STDOUT_FILENO; number < limit.rlim_cur; ++number)
      close(static_cast<int>(number));
  }
  if (dup(open("/dev/null", O_WRONLY)) != STDERR_FILENO) return 1;

  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSID);
  return chdir("/") != 0 || posix_spawn(nullptr, launch.arguments[0], nullptr, &attributes,
                                        launch.arguments.data(), launch.environment.data()) != 0;
}

// Starts the helper through an intermediate process. That process has no exit signal, so the
// program gets no SIGCHLD for it, and the program's wait() does not see it.
void spawn_detached(Launch launch) {
  std::vector<char> stack(size_t{256} << 10U);
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const pid_t between =
      libc_clone(spawn_and_exit, stack.data() + stack.size(), CLONE_VM | CLONE_VFORK, &launch);
  if (between > 0) waitpid(between, nullptr, __WCLONE);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

bool adopts_orphans() {
  int is_subreaper = 0;
  prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
  return getpid() == 1 || is_subreaper != 0;
}

// Call this after a send or receive has failed. If it failed only because it would block, this
// waits for the socket, until `deadline` at most, and returns true so that the caller tries again.
bool wait_for(const Descriptor& socket, short event, uint64_t deadline) {
  if (errno != EAGAIN && errno != EINTR) return false;
  pollfd wanted{socket.number(), event, 0};
  const uint64_t start = now();
  if (start >= deadline) return false;
  poll(&wanted, 1, static_cast<int>((deadline - start) / kMillisecond) + 1);
  return true;
}

}  // namespace

const char* NameHelper::start() {
  if (adopts_orphans()) return "the helper would become this program's child; use xfertrace run";
  std::vector<std::string> command = find_command();
  if (command.empty()) return "the xfertrace command was not found";
  const uint64_t began = read_clock(CLOCK_REALTIME) - (now() - start_time());
  command.insert(command.end(), {"serve-names", std::to_string(getpid()), std::to_string(began)});

  // Binding with an empty name makes Linux pick an unused abstract address, which leaves no file.
  const Descriptor listener(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  address_.sun_family = AF_UNIX;
  auto* address = reinterpret_cast<sockaddr*>(&address_);
  socklen_t size = sizeof address_;
  if (bind(listener.number(), address, sizeof(sa_family_t)) != 0 ||
      listen(listener.number(), SOMAXCONN) != 0 ||
      getsockname(listener.number(), address, &size) != 0) {
    return "no socket could be made for the helper";
  }
  address_size_ = size;
  std::vector<std::string> environment = settings().helpers_environment;
  spawn_detached({pointers_to(command), pointers_to(environment), listener.number()});
  return nullptr;
}

const char* NameHelper::exchange(std::string_view request, std::string& answer) const {
  constexpr const char* kNoAnswer = "the helper, `xfertrace serve-names`, did not answer";
  const Descriptor helper(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  // If the helper has died, any process may have taken its address. So check that the listening
  // socket is the one that this process created.
  ucred maker{};
  socklen_t size = sizeof maker;
  if (connect(helper.number(), reinterpret_cast<const sockaddr*>(&address_), address_size_) != 0 ||
      getsockopt(helper.number(), SOL_SOCKET, SO_PEERCRED, &maker, &size) != 0 ||
      maker.pid != getpid()) {
    return kNoAnswer;
  }
  const uint64_t start = now();
  // The helper needs every definition, so a request that cannot be sent whole is a failure.
  while (!request.empty()) {
    const ssize_t sent = send(helper.number(), request.data(), request.size(), MSG_NOSIGNAL);
    if (sent < 0 && !wait_for(helper, POLLOUT, start + kLongestWait)) return kNoAnswer;
    request.remove_prefix(std::max<ssize_t>(sent, 0));
  }
  shutdown(helper.number(), SHUT_WR);
  const uint64_t deadline = start + wait_limit();
  std::array<char, 4096> block{};
  for (ssize_t got = 0; (got = recv(helper.number(), block.data(), block.size(), 0)) != 0;) {
    if (got < 0 && !wait_for(helper, POLLIN, deadline)) {
      answer.clear();
      return now() >= deadline ? nullptr : kNoAnswer;
    }
    answer.append(block.data(), std::max<ssize_t>(got, 0));
  }
  return answer.ends_with('\n') ? nullptr : kNoAnswer;
}

uint64_t NameHelper::wait_limit() const {
  const uint64_t allowed = kLongestWait + (now() - start_time()) / 10;
  return std::min(kLongestWait, allowed - std::min(allowed, waited_));
}

void NameHelper::warn_of_lateness() {
  if (std::exchange(has_warned_, true)) return;
  print_message(
      "some notify lines will have no names: the program has waited long enough for them");
}

bool NameHelper::may_ask() {
  if (has_failed_) return false;
  // A lack of descriptors is temporary. Not asking now keeps the definitions queued for later.
  const bool has_descriptor = Descriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)).is_open();
  if (!has_descriptor && (errno == EMFILE || errno == ENFILE)) return false;
  if (wait_limit() >= kShortestWait) return true;
  warn_of_lateness();
  return false;
}

std::optional<std::string> NameHelper::ask(std::string_view request) {
  const Uncancellable uncancellable;
  const uint64_t began = now();
  std::string answer;
  const char* why_not = address_size_ == 0 ? start() : nullptr;
  if (why_not == nullptr) why_not = exchange(request, answer);
  waited_ += now() - began;
  if (why_not != nullptr) {
    has_failed_ = true;
    print_message(std::string("notify lines will have no names: ") + why_not);
    return std::nullopt;
  }
  if (!answer.empty()) return answer;
  warn_of_lateness();
  return std::nullopt;
}

}  // namespace xfertrace
