#include "linker/private_library.h"

#include <dlfcn.h>
#include <libgen.h>
#include <link.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstring>
#include <tuple>
#include <utility>

#include "base/processor.h"
#include "base/range_map.h"
#include "linker/dynamic_section.h"
#include "linker/fork_guard.h"
#include "linker/real_symbols.h"

namespace xfertrace {
namespace {

// A SONAME that has been hidden, with what is needed to restore it. A forked child keeps its
// parent's libraries, so this list is not ProcessLocal.
struct HiddenSoname {
  DynamicSection section;
  uintptr_t* entry;
  uintptr_t value;
  std::pair<dev_t, ino_t> file;
  HiddenSoname* next;
};
// This is not a std::atomic, because a sanitizer instruments that class's functions, and also calls
// dlopen before its instrumentation can run.
constinit HiddenSoname* hidden_sonames = nullptr;

void hide_soname(void* handle) {
  link_map* library = nullptr;
  struct stat status{};
  if (dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&library)) != 0) return;
  if (stat(library->l_name, &status) != 0) return;
  for_each_module([&](const dl_phdr_info& module) {
    const DynamicSection section(module);
    if (!section.is_of_module_at(library->l_ld)) return false;
    if (uintptr_t* entry = section.find(DT_SONAME)) {
      const std::pair file(status.st_dev, status.st_ino);
      auto* hidden = new HiddenSoname{section, entry, *entry, file, hidden_sonames};
      __atomic_store_n(&hidden_sonames, hidden, __ATOMIC_RELEASE);
      // The entry is an offset into the string table. Adding one drops the name's first letter, so
      // that it no longer matches any request.
      section.overwrite(*entry, *entry + 1);
    }
    return true;
  });
}

// Replaces a leading $ORIGIN with the directory of the caller's module, as dlopen does.
std::string expanded(std::string path, const void* caller) {
  for (const std::string_view token : {"$ORIGIN", "${ORIGIN}"}) {
    if (!path.starts_with(token)) continue;
    std::array<char, PATH_MAX> module{};
    if (library_of(caller).copy(module.data(), module.size() - 1) == 0) {
      std::ignore = readlink("/proc/self/exe", module.data(), module.size() - 1);
    }
    path.replace(0, token.size(), dirname(module.data()));
  }
  return path;
}

// If the program opens a library whose SONAME is hidden, the name must work again: frameworks load
// a library by its full path precisely so that a later request by name finds it.
void restore_soname_of(const char* path, const void* caller) {
  if (path == nullptr || std::strchr(path, '/') == nullptr) return;
  if (is_recorder_code(address_of(caller))) return;
  const int error = errno;
  struct stat status{};
  if (stat(expanded(path, caller).c_str(), &status) == 0) {
    for (HiddenSoname* hidden = std::atomic_ref(hidden_sonames); hidden != nullptr;
         hidden = hidden->next) {
      if (hidden->file != std::pair(status.st_dev, status.st_ino)) continue;
      if (uintptr_t* entry = std::atomic_ref(hidden->entry).exchange(nullptr)) {
        hidden->section.overwrite(*entry, hidden->value);
      }
    }
  }
  errno = error;
}

// Returns the dlopen that our export should jump to. It does not call it, because dlopen searches
// its caller's RUNPATH, and so must see the program's return address.
[[gnu::used]] void* route_dlopen(const char* path, int flags,
                                 const void* caller) asm("xfertrace_route_dlopen");

XFERTRACE_UNSANITIZED void* route_dlopen(const char* path, int /*flags*/, const void* caller) {
  static constinit void* known = nullptr;
  if (__atomic_load_n(&hidden_sonames, __ATOMIC_ACQUIRE) != nullptr)
    restore_soname_of(path, caller);
  return next_function("dlopen", known);
}

}  // namespace

void* open_without_soname(const std::string& path) {
  if (void* loaded = dlopen(path.c_str(), RTLD_NOW | RTLD_NOLOAD)) return loaded;
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle != nullptr) hide_soname(handle);
  return handle;
}

}  // namespace xfertrace

XFERTRACE_EXPORT_ROUTED("dlopen", "xfertrace_route_dlopen");
