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
#include "linker/dynamic_section.h"
#include "linker/real_symbols.h"

namespace xfertrace {
namespace {

constexpr std::string_view kSavedErrorPrefix = "(xfertrace quotes an earlier error) ";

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

// Calls the next dlerror after ours. It is found in the modules' symbol tables, because finding it
// with dlsym would clear the very error that the caller wants.
char* real_dlerror() {
  static constinit std::atomic<uintptr_t> real{0};
  if (real.load(std::memory_order_relaxed) == 0) {
    bool is_past_ours = false;
    for_each_module([&is_past_ours](const dl_phdr_info& module) {
      const uintptr_t found = defined_function(DynamicSection(module), "dlerror");
      if (is_recorder_code(found)) {
        is_past_ours = true;
      } else if (found != 0) {
        real = found;
        return is_past_ours;
      }
      return false;
    });
  }
  const auto function = reinterpret_cast<char* (*)()>(real.load(std::memory_order_relaxed));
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
