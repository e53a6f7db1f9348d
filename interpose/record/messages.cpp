#include "record/messages.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "base/uncancellable.h"
#include "record/settings.h"

namespace xfertrace {
namespace {

// A program that closed its standard error may since have opened a data file as descriptor 2.
bool standard_error_is_unchanged() {
  struct stat status{};
  return fstat(STDERR_FILENO, &status) == 0 &&
         std::pair(status.st_dev, status.st_ino) == settings().standard_error;
}

void discard_pending(int signal) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, signal);
  const timespec at_once{};
  sigtimedwait(&signals, nullptr, &at_once);
}

}  // namespace

void print_text(std::string_view text) {
  if (!standard_error_is_unchanged()) return;
  const Uncancellable uncancellable;

  // Writing to a closed pipe, or past the file size limit, raises a signal that would kill the
  // program. So those signals are blocked during the write, and discarded if it raised them.
  sigset_t fatal;
  sigset_t before;
  sigemptyset(&fatal);
  sigaddset(&fatal, SIGPIPE);
  sigaddset(&fatal, SIGXFSZ);
  pthread_sigmask(SIG_BLOCK, &fatal, &before);
  if (write(STDERR_FILENO, text.data(), text.size()) < 0) {
    if (errno == EPIPE) discard_pending(SIGPIPE);
    if (errno == EFBIG) discard_pending(SIGXFSZ);
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace xfertrace
