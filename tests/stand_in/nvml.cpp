// The link of the stand-in driver's second device: four lanes of a possible sixteen.
#include <string_view>

#define ANSWERS(name, value)                     \
  int name(void* /*device*/, unsigned* answer) { \
    *answer = value;                             \
    return 0;                                    \
  }

extern "C" {

int nvmlInit_v2() { return 0; }

int nvmlDeviceGetHandleByUUID(const char* uuid, void** /*device*/) {
  return std::string_view(uuid) == "GPU-42424242-4242-4242-4242-424242424242" ? 0 : 6;
}

ANSWERS(nvmlDeviceGetCurrPcieLinkGeneration, 5)
ANSWERS(nvmlDeviceGetCurrPcieLinkWidth, 4)
ANSWERS(nvmlDeviceGetMaxPcieLinkGeneration, 5)
ANSWERS(nvmlDeviceGetMaxPcieLinkWidth, 16)
}
