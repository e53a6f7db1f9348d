// Finding the functions that the recorder's own exports stand in front of.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

// A sanitizer calls dlsym while it starts, before instrumented code can run.
#define XFERTRACE_UNSANITIZED [[gnu::no_sanitize("address", "thread", "undefined")]]

namespace xfertrace {

using Dlsym = void* (*)(void*, const char*);

// glibc's own.
Dlsym real_dlsym();
int real_dlclose(void* handle);

// The function of the dynamic linker's that the program would call if not for the recorder: another
// preloaded tool's, or else glibc's. It is looked up once, and then remembered in `known`.
void* next_function(const char* symbol, void*& known);

// `symbol` from the next library in the global scope; null if none has it.
void* find_global_symbol(const char* symbol);

// The same, or else from the libraries that `caller` was loaded with, or else from any but this
// one.
void* find_real_symbol(const char* symbol, const void* caller = nullptr);

// Keeps the library that holds `code` from being unloaded, as the recorder keeps the pointer.
void keep_loaded(const void* code);

// The paths of the loaded libraries, in the order of loading.
std::vector<std::string> loaded_libraries();

// The path of the module that holds `address`, or the empty string.
std::string_view library_of(const void* address);

// Raised by each dlclose: a cheap hint that loaded_modules() may have changed.
inline std::atomic<uint64_t> dlclose_count{0};

// The linker defines these two.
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
