// NVTX's tool interface. NVTX finds a tool only through NVTX_INJECTION64_PATH, which `xfertrace
// run` sets. The numbers are those of nvtx3/nvtxDetail/nvtxTypes.h, which are fixed for good.
#include <array>
#include <cstdint>
#include <string>

#include "base/utf8.h"
#include "record/guarded.h"
#include "record/ranges.h"
#include "record/string_pool.h"

namespace xfertrace {
namespace {

constexpr uint32_t kCallbackTable = 1;
constexpr int kCoreModule = 1;
constexpr int kDomainModule = 5;

// What a push or pop returns without a tool, so that the program sees no difference.
constexpr int kNoTracking = -2;

struct Attributes {
  enum MessageType : int32_t { kText = 1, kWideText = 2, kRegistered = 3 };

  std::array<char, 32> colour_and_payload;
  MessageType message_type;
  const void* message;
};

struct Callbacks {
  size_t size;
  int (*function_table)(int module, void**** table, unsigned* size);
};

// Returns the handle for a domain or a registered string, which is a pointer to our copy of its
// text.
const char* keep(const char* text, const char* (*keeper)(std::string_view)) {
  const char* handle = nullptr;
  guarded([&] { handle = keeper(text != nullptr ? text : "?"); });
  return handle;
}

std::string name_in(const char* text) { return text != nullptr ? text : "?"; }

std::string name_in(const wchar_t* text) {
  if (text == nullptr) return "?";
  std::string name;
  for (; *text != 0; ++text) append_utf8(name, *text);
  return name;
}

std::string name_in(const Attributes* range) {
  switch (range != nullptr ? range->message_type : Attributes::MessageType{}) {
    case Attributes::kText:
    case Attributes::kRegistered: return name_in(static_cast<const char*>(range->message));
    case Attributes::kWideText: return name_in(static_cast<const wchar_t*>(range->message));
    default: return "?";
  }
}

template <class Message>
int push_in(const void* domain, const Message* message) {
  guarded([&] { push_range(domain, name_in(message)); });
  return kNoTracking;
}

template <class Message>
int push(const Message* message) {
  return push_in(nullptr, message);
}

int pop_in(const void* domain) {
  guarded([&] { pop_range(domain); });
  return kNoTracking;
}

template <class Message>
uint64_t start(const Message* message) {
  uint64_t id = 0;
  guarded([&] { id = start_range(name_in(message)); });
  return id;
}

void end(uint64_t id) {
  guarded([&] { end_range(id); });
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
  install(*callbacks, kCoreModule, 4, start<Attributes>);
  install(*callbacks, kCoreModule, 5, start<char>);
  install(*callbacks, kCoreModule, 6, start<wchar_t>);
  install(*callbacks, kCoreModule, 7, end);
  install(*callbacks, kCoreModule, 8, push<Attributes>);
  install(*callbacks, kCoreModule, 9, push<char>);
  install(*callbacks, kCoreModule, 10, push<wchar_t>);
  install(*callbacks, kCoreModule, 11, +[] { return pop_in(nullptr); });
  install(
      *callbacks, kDomainModule, 2,
      +[](const void*, const Attributes* range) { return start(range); });
  install(*callbacks, kDomainModule, 3, +[](const void*, uint64_t id) { end(id); });
  install(*callbacks, kDomainModule, 4, push_in<Attributes>);
  install(*callbacks, kDomainModule, 5, pop_in);
  install(
      *callbacks, kDomainModule, 10,
      +[](const void*, const char* text) { return keep(text, pooled_name); });
  install(*callbacks, kDomainModule, 12, +[](const char* text) { return keep(text, pooled_text); });
  return 1;
}

}  // namespace xfertrace
