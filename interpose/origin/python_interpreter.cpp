#include "origin/python_interpreter.h"

#include <dlfcn.h>

#include <algorithm>

#include "linker/dlerror_guard.h"
#include "linker/real_symbols.h"

namespace xfertrace {
namespace {

void* python_symbol(const char* name) { return real_dlsym()(RTLD_DEFAULT, name); }

std::string version_of(const PythonLayout& layout) {
  return std::string("3.").append(std::to_string(layout.minor_version));
}

std::string unsupported_python(std::string interpreter, const char* reason) {
  return interpreter.append(reason)
      .append("; xfertrace reads the default builds of CPython ")
      .append(version_of(kPythonLayouts.front()))
      .append(" to ")
      .append(version_of(kPythonLayouts.back()));
}

// Returns why this interpreter's frames cannot be read, or null if they can. `version` has a form
// such as 3.15.0rc1.
const char* why_unsupported(const std::string& version, bool has_layout) {
  // Only a free-threaded build has this function, for its shared reference counts.
  if (python_symbol("_Py_DecRefShared") != nullptr) return " is a free-threaded build";
  if (!has_layout) {
    char* dot = nullptr;
    const long major = std::strtol(version.c_str(), &dot, 10);
    const long minor = *dot == '.' ? std::strtol(dot + 1, nullptr, 10) : 0;
    const bool is_old = major < 3 || (major == 3 && minor < kPythonLayouts.front().minor_version);
    return is_old ? " is too old" : " is too new";
  }
  // CPython's structures may change until the first release candidate.
  return version.find_first_of("ab") != std::string::npos ? " is an alpha or a beta" : nullptr;
}

PythonInterpreter* find_interpreter() {
  const DlerrorGuard guard;
  auto* found = new PythonInterpreter();
  if (python_symbol("PyPy_GetVersion") != nullptr) {
    found->problem = unsupported_python("PyPy", " is not CPython");
    return found;
  }
  const auto get_version = reinterpret_cast<const char* (*)()>(python_symbol("Py_GetVersion"));
  found->this_thread =
      reinterpret_cast<uintptr_t (*)()>(python_symbol("PyGILState_GetThisThreadState"));
  found->is_initialized = reinterpret_cast<int (*)()>(python_symbol("Py_IsInitialized"));
  found->code_type = reinterpret_cast<uintptr_t>(python_symbol("PyCode_Type"));
  if (get_version == nullptr || found->this_thread == nullptr || found->is_initialized == nullptr)
    return found;

  const std::string_view text = get_version();
  const std::string version(text.substr(0, text.find(' ')));
  const auto* layout = std::ranges::find_if(kPythonLayouts, [&](const PythonLayout& known) {
    return version.starts_with(version_of(known) += '.');
  });
  const char* reason = why_unsupported(version, layout != kPythonLayouts.end());
  if (reason == nullptr) found->layout = layout;
  found->problem = unsupported_python(
      "Python " + version, reason != nullptr ? reason : " lays out its frames in another way");
  return found;
}

}  // namespace

// This avoids a static with a run-time initialiser, whose guard could deadlock against the dynamic
// linker's lock.
PythonInterpreter& python_interpreter() {
  static constinit std::atomic<PythonInterpreter*> known{nullptr};
  if (known.load(std::memory_order_acquire) == nullptr) [[unlikely]] {
    known = find_interpreter();
  }
  return *known.load(std::memory_order_acquire);
}

}  // namespace xfertrace
