#include "viewer.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <ranges>

namespace xfertrace::supervisor {
namespace {

// The viewer adds this to the statuses 1 and 2, which tells them from those of Python or a library.
constexpr int kDeliberate = 100;
constexpr int kGateFailed = 1;
// SIGKILL is among them because that is how the kernel ends a process when memory runs out.
constexpr std::array kCrashes = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGKILL, SIGSEGV};

int memory_file() {
  const int file = checked(memfd_create("xfertrace", MFD_CLOEXEC), "cannot start the viewer");
  fcntl(file, F_SETFL, O_APPEND);
  return file;
}

std::string content_of(int file) {
  lseek(file, 0, SEEK_SET);
  return read_all(file);
}

// Returns the number of a copy that stays open through exec.
std::string handed_on(int descriptor) {
  if (descriptor < 0) return "-1";
  return std::to_string(checked(fcntl(descriptor, F_DUPFD, 3), "cannot start the viewer"));
}

bool is_ignored(int signal) {
  struct sigaction action{};
  return sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

std::string last_line(std::string text) {
  text.erase(text.find_last_not_of(" \n") + 1);
  text.erase(0, text.rfind('\n') + 1);
  text.erase(0, text.find_first_not_of(' '));
  std::ranges::replace_if(text, [](unsigned char letter) { return letter < ' '; }, '?');
  return text;
}

}  // namespace

Viewer::Viewer(const Words& command, SignalSet blocked, int plan)
    : library_output_(memory_file()), scratch_list_(memory_file()) {
  // If the supervisor is killed, SIGTERM still lets the viewer remove its files.
  pid_ = start_child(SIGTERM, [&] {
    const int errors = dup(STDERR_FILENO);
    dup2(library_output_, STDERR_FILENO);
    const std::string descriptors =
        handed_on(errors) + " " + handed_on(scratch_list_) + " " + handed_on(plan);
    close(errors);
    // The viewer unblocks SIGINT once it has a handler. Python's own would raise an exception.
    set_blocked(blocked | only(SIGINT));
    execute(command[0], command, environment_with({"_XFERTRACE_SUPERVISOR=" + descriptors}));
    const int error = errno;
    say("cannot run " + command[0] + ": " + std::strerror(error));
  });
}

int Viewer::conclude(int status) const {
  const std::string output = content_of(library_output_);
  const int code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  if (code == 0 || code == kDeliberate + kGateFailed) {
    std::fwrite(output.data(), 1, output.size(), stderr);
    return W_EXITCODE(code % kDeliberate, 0);
  }
  remove_scratch(split_words(content_of(scratch_list_)));
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGPIPE && is_ignored(SIGPIPE)) {
    // A caller that ignores SIGPIPE expects an error instead. Python cannot tell that it was
    // ignored, because it ignores the signal itself from its start.
    say(std::string("cannot write: ") + std::strerror(EPIPE));
    return W_EXITCODE(kErrorStatus, 0);
  }
  if (WIFSIGNALED(status) && std::ranges::count(kCrashes, WTERMSIG(status)) == 0) return status;
  if (code == kErrorStatus && output.starts_with(kMessagePrefix)) {
    // Our child has said why it could not start Python.
    std::fputs(output.c_str(), stderr);
  } else if (code != kDeliberate + kErrorStatus) {
    std::string reason = WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "";
    const std::string line = last_line(output);
    if (!reason.empty() && !line.empty()) reason += ": ";
    reason += line;
    if (reason.empty()) reason = "status " + std::to_string(code);
    say("the viewer ended unexpectedly (" + reason + "); is it short of memory?");
  }
  return W_EXITCODE(kErrorStatus, 0);
}

void remove_scratch(const Words& paths) {
  std::error_code ignored;
  for (const std::string& path : paths | std::views::reverse) {
    if (path.ends_with('/')) {
      rmdir(path.c_str());
    } else {
      std::filesystem::remove_all(path, ignored);
    }
  }
}

}  // namespace xfertrace::supervisor
