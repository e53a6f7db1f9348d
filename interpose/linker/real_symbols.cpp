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

// The address of a function that the module defines, by its GNU hash table; 0 if it has none.
uintptr_t defined_function(const DynamicSection& module, std::string_view name) {
  struct Header {
    uint32_t buckets, first_symbol, filter_words, filter_shift;
  };
  const auto* header = module.table<Header>(DT_GNU_HASH);
  const auto* symbols = module.table<ElfW(Sym)>(DT_SYMTAB);
  const auto* names = module.table<char>(DT_STRTAB);
  if (header == nullptr || symbols == nullptr || names == nullptr || header->buckets == 0) return 0;
  const auto* filter = reinterpret_cast<const uintptr_t*>(header + 1);
  const auto* buckets = reinterpret_cast<const uint32_t*>(filter + header->filter_words);
  const uint32_t* chains = buckets + header->buckets;

  uint32_t hash = 5381;
  for (const char letter : name) hash = 33 * hash + static_cast<uint8_t>(letter);
  for (uint32_t index = buckets[hash % header->buckets]; index != 0; ++index) {
    const ElfW(Sym)& symbol = symbols[index];
    if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF &&
        name == names + symbol.st_name) {
      return module.bias() + symbol.st_value;
    }
    const bool ends_chain = (chains[index - header->first_symbol] & 1U) != 0;
    if (ends_chain) break;
  }
  return 0;
}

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

uintptr_t next_function_without_dlsym(const char* symbol, std::atomic<uintptr_t>& known) {
  uintptr_t next = known.load(std::memory_order_relaxed);
  if (next != 0) return next;
  bool is_past_ours = false;
  for_each_module([&](const dl_phdr_info& module) {
    const uintptr_t found = defined_function(DynamicSection(module), symbol);
    if (is_recorder_code(found)) {
      is_past_ours = true;
    } else if (found != 0) {
      next = found;
      return is_past_ours;
    }
    return false;
  });
  known.store(next, std::memory_order_relaxed);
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
std::optional<dl_phdr_info> module_at(const void* address) {
  std::optional<dl_phdr_info> found;
  for_each_module([&](const dl_phdr_info& module) {
    if (DynamicSection(module).is_of_module_at(address)) found = module;
    return found.has_value();
  });
  return found;
}

std::string_view library_of(const void* address) {
  const std::optional<dl_phdr_info> module = module_at(address);
  return module ? module->dlpi_name : std::string_view();
}

}  // namespace xfertrace
