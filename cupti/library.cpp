#include "library.h"

#include <dlfcn.h>

#include "linker/dlerror_guard.h"
#include "linker/private_library.h"
#include "linker/real_symbols.h"
#include "record/settings.h"

namespace xfertrace::cupti {
namespace {

// CUDA 12.0 has version 18. From 13.0 on, the version is 130000 and up.
constexpr uint32_t kOldestVersion = 18;
constexpr uint32_t kFirstUnknownVersion = 140000;

std::string bind(void* handle, Library& library) {
#define XFERTRACE_BIND(name)                                                            \
  library.name = reinterpret_cast<decltype(library.name)>(real_dlsym()(handle, #name)); \
  if (library.name == nullptr) missing = #name;
  const char* missing = nullptr;
  XFERTRACE_CUPTI_FUNCTIONS(XFERTRACE_BIND)
#undef XFERTRACE_BIND
  if (missing != nullptr) return library.path + " lacks " + missing;
  library.path = library_of(reinterpret_cast<const void*>(library.cuptiGetVersion));
  library.cuptiGetVersion(&library.version);
  if (library.version >= kOldestVersion && library.version < kFirstUnknownVersion) return {};
  return library.path + " has version " + std::to_string(library.version) +
         ", and only the records of CUDA 12 and 13 are known";
}

}  // namespace

bool Library::predates(int cuda_version) const {
  // No copy function came between CUDA 12.0 and 12.8, whose CUPTI has version 26.
  if (cuda_version < 13000) return cuda_version >= 12080 && version < 26;
  return version < 10 * static_cast<uint32_t>(cuda_version);
}

std::optional<Library> load_library(const std::string& path, std::string& why_not) {
  const DlerrorGuard guard;
  void* handle = open_without_soname(path);
  if (handle == nullptr) {
    const char* what = path == settings().cupti ? "XFERTRACE_CUPTI" : "CUPTI";
    why_not = std::string(what) + " could not be loaded: " + dlerror();
    return std::nullopt;
  }
  Library library;
  library.path = path;
  why_not = bind(handle, library);
  return why_not.empty() ? std::optional(library) : std::nullopt;
}

}  // namespace xfertrace::cupti
