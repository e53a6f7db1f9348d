// NVTX's tool interface. NVTX finds a tool only through NVTX_INJECTION64_PATH, which `xfertrace
// run` sets. The numbers are those of nvtx3/nvtxDetail/nvtxTypes.h, which are fixed for good.
#include <array>
#include <cerrno>
#include <cstdint>
#include <mutex>
#include <set>
#include <string>

#include "loader/thunk.h"
#include "record/locals.h"
#include "record/ranges.h"

namespace xfertrace {
namespace {

constexpr uint32_t kCallbackTable = 1;
constexpr int kCoreModule = 1;
constexpr int kDomainModule = 5;

// What a push or pop returns without a tool, so that the program sees no difference.
constexpr int kNoTracking = -2;

struct Attributes {
  enum MessageType : int32_t { kText = 1, kRegistered = 3 };

  std::array<char, 32> colour_and_payload;
  MessageType message_type;
  const char* message;
};

struct Callbacks {
  size_t size;
  int (*function_table)(int module, void**** table, unsigned* size);
};

int guarded(const auto& action) {
  if (has_given_up || call_context.inside_recorder) return kNoTracking;
  const int error = errno;
  const InsideRecorder inside;
  try {
    action();
  } catch (const std::bad_alloc&) {
    give_up_for_lack_of_memory();
  }
  errno = error;
  return kNoTracking;
}

// The handle of a domain or a registered string is its text.
const char* keep(const char* text) {
  struct Kept {
    std::mutex mutex;
    std::set<std::string> texts;
  };
  const char* handle = nullptr;
  guarded([&] {
    Kept& kept = ProcessLocal<Kept>::get();
    const std::lock_guard lock(kept.mutex);
    handle = kept.texts.emplace(text != nullptr ? text : "?").first->c_str();
  });
  return handle;
}

int push_text(const void* domain, const char* text) {
  return guarded([&] { push_range(domain, text != nullptr ? text : "?"); });
}

int push_in(const void* domain, const Attributes* range) {
  const bool has_text = range != nullptr && (range->message_type == Attributes::kText ||
                                             range->message_type == Attributes::kRegistered);
  return push_text(domain, has_text ? range->message : nullptr);
}

int pop_in(const void* domain) {
  return guarded([&] { pop_range(domain); });
}

template <class Function>
void install(const Callbacks& callbacks, int module, unsigned id, Function* function) {
  void*** table = nullptr;
  unsigned size = 0;
  if (callbacks.function_table(module, &table, &size) != 0 && id < size && table[id] != nullptr) {
    *table[id] = reinterpret_cast<void*>(function);
  }
}

}  // namespace

extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(
    const void* (*export_table)(uint32_t id)) {
  const auto* callbacks = static_cast<const Callbacks*>(export_table(kCallbackTable));
  if (callbacks == nullptr) return 0;
  install(
      *callbacks, kCoreModule, 8, +[](const Attributes* range) { return push_in(nullptr, range); });
  install(*callbacks, kCoreModule, 9, +[](const char* text) { return push_text(nullptr, text); });
  install(*callbacks, kCoreModule, 10, +[](const wchar_t*) { return push_text(nullptr, nullptr); });
  install(*callbacks, kCoreModule, 11, +[] { return pop_in(nullptr); });
  install(*callbacks, kDomainModule, 4, push_in);
  install(*callbacks, kDomainModule, 5, pop_in);
  install(*callbacks, kDomainModule, 10, +[](const void*, const char* text) { return keep(text); });
  install(*callbacks, kDomainModule, 12, keep);
  return 1;
}

}  // namespace xfertrace
