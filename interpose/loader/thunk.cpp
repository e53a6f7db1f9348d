#include "loader/thunk.h"

namespace xfertrace {

intptr_t result_without_driver(Api api, bool returns_pointer) {
  constexpr intptr_t kPlatformNotFound = -1001;  // CL_PLATFORM_NOT_FOUND_KHR
  constexpr intptr_t kNoDevice = 100;            // CUDA_ERROR_NO_DEVICE
  constexpr intptr_t kNotInitialized = 15;       // CUPTI_ERROR_NOT_INITIALIZED
  if (returns_pointer) return 0;
  if (api == Api::OpenCL) return kPlatformNotFound;
  return api == Api::CUDA ? kNoDevice : kNotInitialized;
}

}  // namespace xfertrace
