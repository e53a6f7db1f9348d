// Hooks the libgomp functions that GCC calls for directives, because libgomp's profiling interface
// gives no variable names, and covers only OpenACC.
#include <unordered_map>

#include "base/locals.h"
#include "directives/routing.h"
#include "linker/real_symbols.h"
#include "record/guarded.h"
#include "record/trace_file.h"

namespace xfertrace::directives {
namespace {

template <class Function>
Function* function_beside(const void* real, const char* symbol) {
  void* found = find_real_symbol(symbol, real);
  const bool is_same = found != nullptr && library_of(found) == library_of(real);
  return is_same ? reinterpret_cast<Function*>(found) : nullptr;
}

// Asks one libgomp which of a list's entries are on the device.
class PresenceTest {
 public:
  explicit PresenceTest(const void* real)
      : for_openacc_(function_beside<int(uintptr_t, size_t)>(real, "acc_is_present")),
        for_openmp_(function_beside<int(uintptr_t, int)>(real, "omp_target_is_present")),
        default_device_(function_beside<int()>(real, "omp_get_default_device")) {}

  // `device` is the first argument of OpenMP's functions.
  void ask(const GccList& list, int device, std::vector<bool>& is_present) const {
    constexpr int kDefaultDevice = -1;
    if (for_openacc_ == nullptr || for_openmp_ == nullptr || default_device_ == nullptr) return;
    if (list.is_openmp && device == kDefaultDevice) device = default_device_();
    // Other negative numbers stand for the host, or for a device that libgomp will refuse.
    if (list.is_openmp && device < 0) return;
    for (size_t entry = 0; entry < list.count; ++entry) {
      const size_t bytes = list.bytes_to_map(entry);
      if (bytes == 0) continue;
      const uintptr_t address = list.addresses[entry];
      is_present[entry] =
          (list.is_openmp ? for_openmp_(address, device) : for_openacc_(address, bytes)) != 0;
    }
  }

 private:
  int (*for_openacc_)(uintptr_t address, size_t bytes);
  int (*for_openmp_)(uintptr_t address, int device);
  int (*default_device_)();
};

struct PresenceTests {
  std::unordered_map<const void*, PresenceTest> by_function;
  std::vector<bool> answers;
};

GccList gcc_list_in(const ObservedCall& call, bool is_openmp, Construct construct) {
  // The list follows the flags or the device and, in a compute construct, the host function.
  const uintptr_t* given = &call.arguments[construct == Construct::COMPUTE ? 2 : 1];
  return {is_openmp, given[0], reinterpret_cast<const uintptr_t*>(given[1]),
          reinterpret_cast<const size_t*>(given[2]), reinterpret_cast<const uint16_t*>(given[3])};
}

void observe(const ObservedCall& call, bool is_openmp, Construct construct, const void* real) {
  const GccList list = gcc_list_in(call, is_openmp, construct);
  // Before a process's first GPU call, nothing is present.
  const bool uses_gpu = ProcessLocal<TraceFile>::find() != nullptr;
  std::vector<bool>* is_present = nullptr;
  const PresenceTest* test = nullptr;
  guarded([&] {
    PresenceTests& mine = ThreadLocal<PresenceTests>::get();
    mine.answers.assign(list.count, false);
    if (uses_gpu && construct != Construct::UPDATE) {
      test = &mine.by_function.try_emplace(real, real).first->second;
    }
    is_present = &mine.answers;
  });
  if (is_present == nullptr) return;
  // Ask now which entries are present, because libgomp holds its lock while it copies. Asking may
  // initialise the device, as the directive would have done next. Those driver calls should be
  // recorded as the program's, so this part is not inside guarded().
  end_directive();
  if (test != nullptr) test->ask(list, static_cast<int>(call.argument(0)), *is_present);
  guarded([&] {
    begin_directive(construct, list, *is_present, caller_of(call));
    // Such a region may make its first GPU call at its end, when its list no longer exists.
    if (uses_gpu && construct == Construct::DATA && list.always_downloads()) describe_directive();
  });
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

#define GCC_DIRECTIVE(name, is_openmp, construct)                                        \
  XFERTRACE_OBSERVE(name, region_starts.note(Construct::construct, call.return_address), \
                    observe(call, is_openmp, Construct::construct, real))
#define OPENACC(name, construct) GCC_DIRECTIVE(name, false, construct)
#define OPENMP(name, construct) GCC_DIRECTIVE(name, true, construct)
#define REGION_END(name)                                          \
  XFERTRACE_OBSERVE(name, region_starts.pop(call.return_address), \
                    guarded([&] { end_data_region(caller_of(call), real); }))
#include "directives/gcc_hooks.def"
#undef GCC_DIRECTIVE
#undef OPENACC
#undef OPENMP
#undef REGION_END

}  // namespace xfertrace::directives
