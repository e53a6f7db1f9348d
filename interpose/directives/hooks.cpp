// Hooks the libgomp functions that GCC calls for directives, because libgomp's profiling interface
// gives no variable names. Most of them are variadic and so cannot be wrapped. Each hook only looks
// at the arguments, and then jumps to libgomp with them unchanged.
#include <unordered_map>

#include "base/locals.h"
#include "base/processor.h"
#include "linker/real_symbols.h"
#include "loader/hook.h"
#include "directives/directives.h"
#include "record/guarded.h"
#include "record/trace_file.h"

namespace xfertrace::directives {
namespace {

using processor::ObservedCall;
using IsPresent = int (*)(uintptr_t address, size_t bytes);

struct PresenceTests {
  std::unordered_map<const void*, IsPresent> by_function;
  std::vector<bool> answers;
};

// Returns the acc_is_present of the libgomp that contains `real`, or null if that is not found.
IsPresent presence_test_of(const void* real) {
  auto& known = ThreadLocal<PresenceTests>::get().by_function;
  if (const auto found = known.find(real); found != known.end()) return found->second;
  void* test = find_real_symbol("acc_is_present", real);
  const bool is_same = test != nullptr && library_of(test) == library_of(real);
  return known[real] = is_same ? reinterpret_cast<IsPresent>(test) : nullptr;
}

MapList list_in(const ObservedCall& call, Construct construct) {
  // The map list follows the flags argument and, in a compute construct, the host function.
  const uintptr_t* given = &call.arguments[construct == Construct::COMPUTE ? 2 : 1];
  return {given[0], reinterpret_cast<const uintptr_t*>(given[1]),
          reinterpret_cast<const size_t*>(given[2]), reinterpret_cast<const uint16_t*>(given[3])};
}

void observe(const ObservedCall& call, Construct construct, const void* real) {
  const MapList list = list_in(call, construct);
  std::vector<bool>* is_present = nullptr;
  IsPresent test = nullptr;
  guarded([&] {
    std::vector<bool>& answers = ThreadLocal<PresenceTests>::get().answers;
    answers.assign(list.count, false);
    // Before a process's first GPU call, nothing is present.
    const bool is_asked =
        construct != Construct::UPDATE && ProcessLocal<TraceFile>::find() != nullptr;
    test = is_asked ? presence_test_of(real) : nullptr;
    is_present = &answers;
  });
  if (is_present == nullptr) return;
  // Ask now which entries are present, because libgomp holds its lock while it copies. Asking may
  // initialise the device, as the directive would have done next. Those driver calls should be
  // recorded as the program's, so this part is not inside guarded().
  end_directive();
  for (size_t entry = 0; test != nullptr && entry < list.count; ++entry) {
    if (const size_t bytes = list.bytes_to_map(entry)) {
      (*is_present)[entry] = test(list.addresses[entry], bytes) != 0;
    }
  }
  guarded([&] {
    begin_directive(construct, list, *is_present, {call.return_address, call.callers_sp()});
  });
}

// A program can get here with no libgomp only by probing for the symbol.
void do_nothing() {}

void* route(Hook& hook, uintptr_t caller, const auto& observer) {
  void* real = hook.target(0, reinterpret_cast<const void*>(caller));
  if (real == nullptr) return reinterpret_cast<void*>(do_nothing);
  observer(real);
  return real;
}

// Remembers the caller that began each open data region, so that its end goes to the same libgomp.
// A process can have several, and the end's own return address cannot tell them apart: after a tail
// call, it may lie in another library.
class RegionStarts {
 public:
  uintptr_t note(Construct construct, uintptr_t caller) {
    if (construct == Construct::DATA && depth_++ < callers_.size()) callers_[depth_ - 1] = caller;
    return caller;
  }

  uintptr_t pop(uintptr_t otherwise) {
    return depth_ == 0 ? otherwise : callers_[std::min(--depth_, callers_.size() - 1)];
  }

 private:
  std::array<uintptr_t, 8> callers_{};
  size_t depth_ = 0;
};
thread_local constinit RegionStarts region_starts;

}  // namespace

#define ROW(name, caller, observer)                                                   \
  namespace {                                                                         \
  [[gnu::used]] void* route_##name(const ObservedCall& call) asm("xfertrace_" #name); \
  void* route_##name(const ObservedCall& call) {                                      \
    static constinit Hook hook(Api::NO_API, #name, #name, 0, nullptr);                \
    return route(hook, caller, [&call](const void* real) { observer; });              \
  }                                                                                   \
  }                                                                                   \
  XFERTRACE_EXPORT_OBSERVED(#name, "xfertrace_" #name);
#define DIRECTIVE(name, construct)                                         \
  ROW(name, region_starts.note(Construct::construct, call.return_address), \
      observe(call, Construct::construct, real))
#define REGION_END(name)                            \
  ROW(name, region_starts.pop(call.return_address), \
      guarded([&] { end_data_region({call.return_address, call.callers_sp(), real}); }))
#include "directives/hooks.def"

}  // namespace xfertrace::directives
