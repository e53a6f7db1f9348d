// The OpenACC profiling interface, through which NVHPC's runtime names each transfer. The numbers
// and layouts are those of the OpenACC specification, version 2.6.
#include <atomic>
#include <cstddef>

#include "directives/directives.h"
#include "linker/real_symbols.h"
#include "record/guarded.h"

namespace xfertrace::directives {
namespace {

enum Event : int { kUploadStart = 20, kUploadEnd, kDownloadStart, kDownloadEnd };

struct Place {
  int event;
  int valid_bytes;
  std::array<int, 4> version_device_and_thread;
  std::array<ptrdiff_t, 2> queues;
  const char* file;
  const char* function;
  int line;
};

struct Transfer {
  int event;
  int valid_bytes;
  std::array<int, 2> construct;
  void* tool_data;
  const char* variable;
  size_t bytes;
};

using Callback = void (*)(const Place*, const Transfer*, const void* api);
using Register = void (*)(int event, Callback callback, int action);

std::string_view text_of(const char* text) { return text != nullptr ? text : ""; }

void on_start(const Place* place, const Transfer* transfer, const void* /*api*/) {
  const auto has = [](const auto* given, size_t end) {
    return given != nullptr && given->valid_bytes >= static_cast<int>(end);
  };
  if (!has(transfer, offsetof(Transfer, bytes))) return;
  const Place known = has(place, offsetof(Place, line) + sizeof(int)) ? *place : Place{};
  guarded([&] {
    begin_announced(text_of(transfer->variable), text_of(known.file), text_of(known.function),
                    std::max(known.line, 0));
  });
}

void on_end(const Place* /*place*/, const Transfer* /*transfer*/, const void* /*api*/) {
  end_directive();
}

bool is_libgomps(const void* function) {
  return library_of(function).find("libgomp") != std::string_view::npos;
}

}  // namespace

extern "C" [[gnu::visibility("default")]] void acc_register_library(Register add, Register remove,
                                                                    void* look_up) {
  // A runtime may find this library both as preloaded and through ACC_PROFLIB.
  static constinit std::atomic<Register> last{nullptr};
  if (last.exchange(add) == add) return;
  if (!is_libgomps(reinterpret_cast<void*>(add))) {
    for (const Event event : {kUploadStart, kDownloadStart}) add(event, on_start, 0);
    for (const Event event : {kUploadEnd, kDownloadEnd}) add(event, on_end, 0);
  }
  // Our export hides that of any other preloaded tool, so the call is passed on. libgomp's own
  // definition is skipped, as it only aborts.
  void* next = find_global_symbol("acc_register_library");
  if (next != nullptr && !is_libgomps(next)) {
    reinterpret_cast<decltype(&acc_register_library)>(next)(add, remove, look_up);
  }
}

}  // namespace xfertrace::directives
