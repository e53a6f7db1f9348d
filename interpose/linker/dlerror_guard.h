#pragma once

#include <cerrno>
#include <string>

#include "linker/fork_guard.h"

namespace xfertrace {

// Hold one of these whenever the recorder calls dlopen or dlsym for itself. When it is destroyed,
// it restores errno and any error that the program has not yet fetched with dlerror(), which the
// recorder's calls would otherwise clear or replace.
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
