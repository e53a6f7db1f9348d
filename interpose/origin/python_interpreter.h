// Which Python this process runs, and whether its frames can be read.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>

#include "origin/python_layout.h"

namespace xfertrace {

struct PythonInterpreter {
  // Null if there is no Python, or one that is not supported.
  const PythonLayout* layout = nullptr;
  // The report's explanation for missing Python frames. It is used if `layout` is null or turns out
  // to be wrong. It is empty if the process has no Python.
  std::string problem;
  uintptr_t (*this_thread)() = nullptr;
  // Null for PyPy, where a call to it would take the GIL.
  int (*is_initialized)() = nullptr;
  uintptr_t code_type = 0;
  // Until one whole stack has had the expected layout, every read goes through the kernel.
  std::atomic<bool> is_layout_verified{false};
  std::atomic<bool> is_layout_wrong{false};

  [[nodiscard]] bool is_present() const { return !problem.empty(); }
};

// Returns the interpreter that was loaded when this was first called.
PythonInterpreter& python_interpreter();

}  // namespace xfertrace
