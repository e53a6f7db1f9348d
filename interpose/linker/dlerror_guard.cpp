// glibc has no function that sets the error that dlerror() returns. To restore an error, the
// recorder therefore looks up a symbol whose name is a fixed prefix followed by the error's text.
// That look-up fails, and glibc's message about it ends with the name. Our exported dlerror() finds
// the prefix in the message and returns only what follows it. The program's next call of dlopen or
// dlsym replaces or clears this error, just as it would have the original.
#include "linker/dlerror_guard.h"

#include <dlfcn.h>

#include <atomic>
#include <cstring>
#include <new>
#include <string_view>

#include "base/locals.h"
#include "linker/real_symbols.h"

namespace xfertrace {
namespace {

constexpr std::string_view kSavedErrorPrefix = "(xfertrace quotes an earlier error) ";

// Calls the next dlerror after ours. Finding it with dlsym would clear the very error that the
// caller wants.
char* real_dlerror() {
  static constinit std::atomic<uintptr_t> known{0};
  const auto function =
      reinterpret_cast<char* (*)()>(next_function_without_dlsym("dlerror", known));
  return function != nullptr ? function() : nullptr;
}

char* pending_error() {
  char* text = real_dlerror();
  char* mark = text != nullptr ? std::strstr(text, kSavedErrorPrefix.data()) : nullptr;
  return mark != nullptr ? mark + kSavedErrorPrefix.size() : text;
}

}  // namespace

DlerrorGuard::DlerrorGuard() {
  if (const char* text = pending_error()) saved_error_.append(kSavedErrorPrefix).append(text);
}

DlerrorGuard::~DlerrorGuard() {
  if (saved_error_.empty()) {
    real_dlerror();
  } else {
    real_dlsym()(RTLD_NEXT, saved_error_.c_str());
  }
  errno = errno_;
}

}  // namespace xfertrace

extern "C" [[gnu::visibility("default")]] char* dlerror() noexcept {
  char* text = xfertrace::pending_error();
  if (text == nullptr) return nullptr;
  // Return a copy. glibc frees its text at the recorder's next look-up, which can happen during any
  // GPU call, while the program may still be using the pointer.
  struct Given {
    std::string text;
  };
  try {
    return xfertrace::ThreadLocal<Given>::get().text.assign(text).data();
  } catch (const std::bad_alloc&) {
    return text;
  }
}
