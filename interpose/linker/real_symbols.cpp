#include "linker/real_symbols.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>

#include "base/processor.h"
#include "base/range_map.h"
#include "linker/dlerror_guard.h"
#include "linker/dynamic_section.h"

namespace xfertrace {
namespace {

void* open_loaded(const char* path) { return dlopen(path, RTLD_LAZY | RTLD_NOLOAD); }

// RTLD_NEXT misses a library that a plugin brought in with RTLD_LOCAL.
void* find_in_local_libraries(const char* symbol, const void* caller) {
  std::vector<std::string> paths = loaded_libraries();
  // Put the OpenCL loader and the CUDA driver ahead of other libraries. A vendor's OpenCL library
  // exports the same names as the loader, but programs must not call it directly.
  std::stable_partition(paths.begin(), paths.end(), [](const std::string& path) {
    return path.find("libOpenCL") != std::string::npos ||
           path.find("libcuda.") != std::string::npos;
  });
  if (!library_of(caller).empty()) paths.emplace(paths.begin(), library_of(caller));
  for (const std::string& path : paths) {
    void* library = open_loaded(path.c_str());
    if (library == nullptr) continue;
    void* found = real_dlsym()(library, symbol);
    real_dlclose(library);
    if (found != nullptr && !is_recorder_code(address_of(found))) return found;
  }
  return nullptr;
}

void* find_and_keep_loaded(const auto& find) {
  const DlerrorGuard guard;
  void* found = find();
  if (found != nullptr) keep_loaded(found);
  return found;
}

}  // namespace

XFERTRACE_UNSANITIZED Dlsym real_dlsym() {
  // This avoids a static with a run-time initialiser. Its guard is a lock, which could deadlock
  // with a library constructor that calls dlsym while dlopen's lock is held.
  static constinit void* known = nullptr;
  void* real = __atomic_load_n(&known, __ATOMIC_RELAXED);
  if (real == nullptr) {
    real = dlvsym(RTLD_NEXT, "dlsym", processor::kOldestGlibcVersion);
    __atomic_store_n(&known, real, __ATOMIC_RELAXED);
  }
  return reinterpret_cast<Dlsym>(real);
}

XFERTRACE_UNSANITIZED void* next_function(const char* symbol, void*& known) {
  void* next = __atomic_load_n(&known, __ATOMIC_RELAXED);
  if (next == nullptr) {
    next = real_dlsym()(RTLD_NEXT, symbol);
    __atomic_store_n(&known, next, __ATOMIC_RELAXED);
  }
  return next;
}

int real_dlclose(void* handle) {
  static constinit void* known = nullptr;
  return reinterpret_cast<int (*)(void*)>(next_function("dlclose", known))(handle);
}

void* find_global_symbol(const char* symbol) {
  return find_and_keep_loaded([symbol] { return real_dlsym()(RTLD_NEXT, symbol); });
}

void* find_real_symbol(const char* symbol, const void* caller) {
  void* global = find_global_symbol(symbol);
  return global != nullptr
             ? global
             : find_and_keep_loaded([=] { return find_in_local_libraries(symbol, caller); });
}

void keep_loaded(const void* code) {
  const DlerrorGuard guard;
  const std::string_view path = library_of(code);
  if (!path.empty()) open_loaded(path.data());
}

std::vector<std::string> loaded_libraries() {
  std::vector<std::string> paths;
  for_each_module([&paths](const dl_phdr_info& module) {
    if (*module.dlpi_name != '\0') paths.emplace_back(module.dlpi_name);
    return false;
  });
  return paths;
}

// dladdr would also search the module's symbols, which takes long in a large library.
std::string_view library_of(const void* address) {
  std::string_view path;
  for_each_module([&](const dl_phdr_info& module) {
    const bool is_found = DynamicSection(module).is_of_module_at(address);
    if (is_found) path = module.dlpi_name;
    return is_found;
  });
  return path;
}

}  // namespace xfertrace
