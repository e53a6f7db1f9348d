#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <string>

#include "base/uncancellable.h"

namespace xfertrace {

// A file descriptor that is closed at the end of its scope. The recorder never keeps one open for
// longer, because programs close descriptors that they did not open, and then reuse the numbers.
class Descriptor {
 public:
  Descriptor(const std::string& path, int flags)
      : number_(open(path.c_str(), flags | O_CLOEXEC, 0600)) {}
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (is_open()) close(number_);
  }

  [[nodiscard]] bool is_open() const { return number_ >= 0; }
  [[nodiscard]] int number() const { return number_; }

 private:
  Uncancellable uncancellable_;
  int number_;
};

}  // namespace xfertrace
