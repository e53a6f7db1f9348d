// A file that is opened anew for each use. A program may close every descriptor at any moment, and
// then gets the same numbers for files of its own.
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

  // `action` gets a descriptor, and returns 0 or an error number, as does this. It is called again
  // if its descriptor was closed under it. Nothing is allocated.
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

  // Under a number so high that the program's next files will not get it. -1 with errno if not.
  [[nodiscard]] int reopen() const;

  const std::string* path_ = nullptr;
  std::pair<dev_t, ino_t> identity_;
};

}  // namespace xfertrace
