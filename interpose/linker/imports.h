// Redirects the calls that loaded modules make to functions of the C library, by changing their
// import tables. Exporting those functions would affect every process that has the recorder
// preloaded, and would clash with allocators and sanitizers.
#pragma once

#include <cstdint>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "linker/dynamic_section.h"

namespace xfertrace {

struct Redirection {
  std::string_view symbol;
  // An import that is bound to anything else, as by another tool, is left alone.
  const void* real;
  const void* hook;
  // Whether to redirect the imports that the dynamic linker has not resolved yet.
  bool takes_unbound;
};

class ImportRedirector {
 public:
  // Gets a module's file name, which is empty for the program. The recorder is never redirected.
  using Filter = bool (*)(std::string_view file);

  ImportRedirector(std::vector<Redirection> redirections, Filter is_wanted)
      : redirections_(std::move(redirections)), is_wanted_(is_wanted) {}

  // Returns whether there were any.
  bool visit_new_modules();

 private:
  void visit(const DynamicSection& module) const;

  std::vector<Redirection> redirections_;
  Filter is_wanted_;
  // glibc's count of loads, and each visited module's address.
  uint64_t loads_ = 0;
  std::set<uintptr_t> visited_;
};

}  // namespace xfertrace
