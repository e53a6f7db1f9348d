#pragma once

#include <cerrno>
#include <string>

#include "linker/fork_guard.h"

namespace xfertrace {

// For as long as the recorder calls dlopen or dlsym for itself. Afterwards the program finds errno,
// and an error that it has yet to fetch with dlerror, as it left them.
class LinkerUse {
 public:
  LinkerUse();
  LinkerUse(const LinkerUse&) = delete;
  LinkerUse& operator=(const LinkerUse&) = delete;
  ~LinkerUse();

 private:
  int errno_ = errno;
  ForkGuard fork_guard_;
  std::string marked_error_;
};

}  // namespace xfertrace
