#include "process.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <system_error>

namespace xfertrace::supervisor {
namespace {

std::vector<char*> pointers_to(const Words& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// Our own descriptors must not take the number of a standard stream that the caller has closed.
// What stands in for such a stream is closed by exec, so that children find it closed too. It
// discards messages, which the caller evidently does not want.
void occupy_standard_descriptors() {
  for (int number = STDIN_FILENO; number <= STDERR_FILENO; ++number) {
    if (fcntl(number, F_GETFD) < 0) open("/dev/null", O_WRONLY | O_CLOEXEC);
  }
}

}  // namespace

SignalSet set_blocked(SignalSet blocked) {
  SignalSet before = 0;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, &before, sizeof blocked);
  return before;
}

// While SIGCHLD is ignored, the kernel would throw away the children's exit statuses.
Inheritance::Inheritance()
    : blocked_(set_blocked(kAllSignals)), ignores_children_(signal(SIGCHLD, SIG_DFL) == SIG_IGN) {
  occupy_standard_descriptors();
}

void Inheritance::restore() const {
  // Ignoring it also discards a pending SIGCHLD, which would be from a child of the supervisor's.
  signal(SIGCHLD, SIG_IGN);
  if (!ignores_children_) signal(SIGCHLD, SIG_DFL);
  set_blocked(blocked_);
}

void close_inherited_descriptors(int kept) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    const int number = std::stoi(entry.path().filename());
    // All of our own descriptors are close-on-exec, and one that survived an exec cannot be.
    if (number != kept && (fcntl(number, F_GETFD) & FD_CLOEXEC) == 0) close(number);
  }
  occupy_standard_descriptors();
}

int checked(int result, const char* what) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), what);
  return result;
}

pid_t start_child(int on_orphaning, const std::function<void()>& body) {
  const pid_t supervisor = getpid();
  if (const pid_t child = checked(fork(), "cannot start a process")) return child;
  prctl(PR_SET_PDEATHSIG, on_orphaning);
  try {
    if (getppid() == supervisor) body();
  } catch (const std::exception& error) {
    say(error.what());
  }
  _exit(kErrorStatus);
}

void execute(const std::string& file, const Words& arguments, const Words& environment) {
  execvpe(file.c_str(), pointers_to(arguments).data(), pointers_to(environment).data());
}

Words environment_with(const Words& settings) {
  Words entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  for (const std::string& setting : settings) {
    const std::string name = setting.substr(0, setting.find('=') + 1);
    bool is_new = true;
    for (std::string& entry : entries) {
      if (!entry.starts_with(name)) continue;
      entry = setting;
      is_new = false;
    }
    if (is_new) entries.push_back(setting);
  }
  return entries;
}

std::string read_all(int descriptor) {
  std::string text;
  std::array<char, 4096> block{};
  for (ssize_t size = 0; (size = read(descriptor, block.data(), block.size())) > 0;) {
    text.append(block.data(), size);
  }
  return text;
}

Words split_words(const std::string& text) {
  Words words;
  for (size_t at = 0, end = 0; (end = text.find('\0', at)) != std::string::npos; at = end + 1) {
    words.push_back(text.substr(at, end - at));
  }
  return words;
}

void say(const std::string& message) {
  std::fprintf(stderr, "%s%s\n", kMessagePrefix, message.c_str());
}

void take_default_action(int number) {
  const sighandler_t before = signal(number, SIG_DFL);
  kill(getpid(), number);
  set_blocked(~only(number));
  set_blocked(kAllSignals);
  signal(number, before);
}

void end_as(int status) {
  if (WIFEXITED(status)) _exit(WEXITSTATUS(status));
  // A core file of ours would overwrite the program's.
  prctl(PR_SET_DUMPABLE, 0);
  take_default_action(WTERMSIG(status));
  // Process 1 of a container cannot kill itself, so it gives the status that a shell would show.
  _exit(128 + WTERMSIG(status));
}

}  // namespace xfertrace::supervisor
