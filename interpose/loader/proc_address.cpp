#include "loader/proc_address.h"

#include <algorithm>
#include <string>
#include <tuple>
#include <vector>

namespace xfertrace {
namespace {

// Returns the hooks for all variants of the named function, with the likeliest match first.
std::vector<Hook*> candidates(std::string_view name, int version, cuuint64_t flags) {
  const bool per_thread = (flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) != 0;
  std::vector<Hook*> hooks;
  for (Hook* hook : cuda_hooks()) {
    if (hook->name() == name) hooks.push_back(hook);
  }
  const auto likelihood = [=](const Hook* hook) {
    return std::tuple(hook->since() <= version, hook->per_thread() == per_thread, hook->since());
  };
  std::sort(hooks.begin(), hooks.end(), [&](const Hook* one, const Hook* other) {
    return likelihood(one) > likelihood(other);
  });
  return hooks;
}

}  // namespace

void get_proc_address_11030(Invocation& invocation, const char*& name, void**& function,
                            int& version, cuuint64_t& flags) {
  CUdriverProcAddressQueryResult* no_status = nullptr;
  get_proc_address(invocation, name, function, version, flags, no_status);
}

// One name can stand for several functions with different arguments, and a newer driver may have
// variants that we do not know. Wrapping one with the wrong signature would corrupt the call. So
// the driver is asked again for each variant that we know, and the result is wrapped only if one of
// those requests returns the same pointer.
void get_proc_address(Invocation& invocation, const char*& name, void**& function, int& version,
                      cuuint64_t& flags, CUdriverProcAddressQueryResult*& status) {
  if (invocation.forward() != CUDA_SUCCESS || name == nullptr || *function == nullptr) return;
  const std::vector<Hook*> hooks = candidates(name, version, flags);
  if (hooks.empty()) return;

  const int wanted_version = version;
  void** const answer = function;
  void* known = nullptr;
  function = &known;
  status = nullptr;
  const auto match = std::find_if(hooks.begin(), hooks.end(), [&](const Hook* hook) {
    version = hook->since();
    flags = hook->per_thread() ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                               : CU_GET_PROC_ADDRESS_LEGACY_STREAM;
    return invocation.forward() == CUDA_SUCCESS && known == *answer;
  });
  invocation.set_result(CUDA_SUCCESS);
  if (match != hooks.end()) {
    *answer = (*match)->wrap(*answer);
  } else {
    report_unhooked(std::string(name) + " of CUDA version " + std::to_string(wanted_version));
  }
}

}  // namespace xfertrace
