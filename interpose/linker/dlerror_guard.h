#pragma once

#include <cerrno>
#include <string>

#include "linker/fork_guard.h"

namespace xfertrace {

// For as long as the recorder calls dlopen or dlsym for itself. Afterwards the program finds errno,
// and an error that it has yet to fetch with dlerror, as it left them.
class DlerrorGuard {
 public:
  DlerrorGuard();
  DlerrorGuard(const DlerrorGuard&) = delete;
  DlerrorGuard& operator=(const DlerrorGuard&) = delete;
  ~DlerrorGuard();

 private:
  int errno_ = errno;
  ForkGuard fork_guard_;
  std::string saved_error_;
};

}  // namespace xfertrace
