// A file that is opened again for each use. The recorder cannot keep a descriptor: a program may
// close all descriptors at any moment, and its own files then get the same numbers.
#pragma once

#include <sys/stat.h>

#include <cerrno>
#include <string>
#include <utility>

#include "base/descriptor.h"

namespace xfertrace {

class ReopenableFile {
 public:
  ReopenableFile() = default;
  ReopenableFile(const std::string& path, const struct stat& status)
      : path_(&path), identity_(status.st_dev, status.st_ino) {}

  // Opens the file and calls `action` with the descriptor. Both `action` and this function return 0
  // or an error number. If the program closed the descriptor meanwhile, it tries again. It
  // allocates no memory.
  int use(const auto& action) const {
    int error = EBADF;
    for (int attempt = 0; attempt < 8 && error == EBADF; ++attempt) {
      const Descriptor file(reopen());
      error = file.is_open() ? action(file.number()) : errno;
    }
    return error;
  }

 private:
  [[nodiscard]] bool is_same(const struct stat& status) const {
    return std::pair(status.st_dev, status.st_ino) == identity_;
  }

  // Opens the file under a high descriptor number, which the program's next files will not get if
  // it closes ours. On failure, it returns -1 and sets errno.
  [[nodiscard]] int reopen() const;

  const std::string* path_ = nullptr;
  std::pair<dev_t, ino_t> identity_;
};

}  // namespace xfertrace
