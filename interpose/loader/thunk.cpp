#include "loader/thunk.h"

#include "record/locals.h"
#include "record/messages.h"
#include "record/trace_file.h"

namespace xfertrace {

void give_up_for_lack_of_memory() noexcept {
  if (has_given_up.exchange(true)) return;
  if (TraceFile* file = ProcessLocal<TraceFile>::find()) file->note_lack_of_memory();
  print_text("xfertrace: out of memory; the program runs on untraced\n");
}

intptr_t result_without_driver(Api api, bool returns_pointer) {
  constexpr intptr_t kPlatformNotFound = -1001;  // CL_PLATFORM_NOT_FOUND_KHR
  constexpr intptr_t kNoDevice = 100;            // CUDA_ERROR_NO_DEVICE
  constexpr intptr_t kNotInitialized = 15;       // CUPTI_ERROR_NOT_INITIALIZED
  if (returns_pointer) return 0;
  if (api == Api::OpenCL) return kPlatformNotFound;
  return api == Api::CUDA ? kNoDevice : kNotInitialized;
}

}  // namespace xfertrace
