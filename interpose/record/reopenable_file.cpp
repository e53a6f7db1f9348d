#include "record/reopenable_file.h"

namespace xfertrace {

int ReopenableFile::reopen() const {
  constexpr int kHighNumber = 200;
  const Uncancellable uncancellable;
  struct stat status{};
  if (lstat(path_->c_str(), &status) != 0) return -1;
  if (!is_same(status)) {
    errno = ESTALE;
    return -1;
  }
  const int low = open(path_->c_str(), O_RDWR | O_NOFOLLOW | O_CLOEXEC);
  if (low < 0) return -1;
  // Where the limit on descriptors allows no high one, the low one has to do.
  const int high = fcntl(low, F_DUPFD_CLOEXEC, kHighNumber);
  const int chosen = high >= 0 ? high : low;
  if (fstat(chosen, &status) == 0 && is_same(status)) {
    if (chosen != low) close(low);
    return chosen;
  }
  // The program has closed our descriptor, and may have reused its number, so `low` must not be
  // closed here.
  if (high >= 0) close(high);
  errno = EBADF;
  return -1;
}

}  // namespace xfertrace
