// Finds the real functions that the recorder's own exports hide.
#pragma once

#include <link.h>

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// A sanitizer calls dlsym while it starts, before instrumented code can run.
#define XFERTRACE_UNSANITIZED [[gnu::no_sanitize("address", "thread", "undefined")]]

namespace xfertrace {

using Dlsym = void* (*)(void*, const char*);

// Returns glibc's own dlsym, bypassing the recorder's.
Dlsym real_dlsym();
int real_dlclose(void* handle);

// Returns the dlopen, dlsym or dlclose that the program would call without the recorder: that of
// another preloaded tool, or else glibc's. It is looked up once, and then cached in `known`.
void* next_function(const char* symbol, void*& known);

// The same, from the modules' own symbol tables. It allocates nothing and leaves dlerror as it is.
uintptr_t next_function_without_dlsym(const char* symbol, std::atomic<uintptr_t>& known);

// Looks up `symbol` in the libraries after this one in the global scope. Null if none has it.
void* find_global_symbol(const char* symbol);

// Like find_global_symbol(), but falls back on the library of `caller` and its dependencies, and
// then on every other loaded library except the recorder.
void* find_real_symbol(const char* symbol, const void* caller = nullptr);

// Prevents the library that contains `code` from being unloaded, so that the recorder can keep
// using the pointer.
void keep_loaded(const void* code);

// The paths of the loaded libraries, in the order of loading.
std::vector<std::string> loaded_libraries();

std::optional<dl_phdr_info> module_at(const void* address);

// Returns the path of the library that contains `address`. It is empty for the main program, and
// for an address in no module.
std::string_view library_of(const void* address);

inline std::string_view file_name_in(std::string_view path) {
  return path.substr(path.rfind('/') + 1);
}

// Incremented by each dlclose. It is a cheap way to tell that a library may have been unloaded.
inline std::atomic<uint64_t> dlclose_count{0};

// The linker places these two symbols at the start of this library and at the end of its code.
extern "C" [[gnu::visibility("hidden")]] const char kRecorderStart asm("__ehdr_start");
extern "C" [[gnu::visibility("hidden")]] const char kRecorderEnd asm("__etext");

inline bool is_recorder_code(uintptr_t address) {
  return address >= reinterpret_cast<uintptr_t>(&kRecorderStart) &&
         address < reinterpret_cast<uintptr_t>(&kRecorderEnd);
}

// A driver function that the recorder calls for itself, found on first use.
template <class Signature>
class DriverFunction;

template <class Result, class... Arguments>
class DriverFunction<Result (*)(Arguments...)> {
 public:
  constexpr DriverFunction(const char* symbol, Result if_missing) noexcept
      : symbol_(symbol), if_missing_(if_missing) {}

  Result operator()(Arguments... arguments) {
    void* function = function_.load(std::memory_order_acquire);
    if (function == nullptr) {
      function = find_real_symbol(symbol_);
      if (function == nullptr) return if_missing_;
      function_.store(function, std::memory_order_release);
    }
    return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
  }

 private:
  const char* symbol_;
  Result if_missing_;
  std::atomic<void*> function_{nullptr};
};

}  // namespace xfertrace
