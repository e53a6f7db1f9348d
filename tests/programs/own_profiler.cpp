// A program that starts CUDA, and then profiles itself with a CUPTI that it loads. It prints which
// file it got, and how many copies its profiler saw.
//
//   own_profiler ORDER LIBRARY...
//
// It opens each library in turn, and uses the last. ORDER is "subscribe" or "enable", for the call
// that it begins with.
#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <link.h>

#include <cstdlib>
#include <string_view>

#include "uploads.h"

namespace {

void* cupti = nullptr;
int seen = 0;

#define CUPTI(name) reinterpret_cast<decltype(&(name))>(dlsym(cupti, #name))

void lend(uint8_t** buffer, size_t* size, size_t* most_records) {
  *size = size_t{1} << 20U;
  *buffer = static_cast<uint8_t*>(std::malloc(*size));
  *most_records = 0;
}

void count(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t /*size*/,
           size_t used) {
  CUpti_Activity* record = nullptr;
  while (CUPTI(cuptiActivityGetNextRecord)(buffer, used, &record) == CUPTI_SUCCESS) ++seen;
  std::free(buffer);
}

}  // namespace

int main(int argc, char** argv) {
  REQUIRE(argc > 2);
  upload(1, 1000);
  CHECK(CU(cuCtxSynchronize)());
  for (int i = 2; i < argc; ++i) {
    cupti = dlopen(argv[i], RTLD_NOW);
    REQUIRE(cupti != nullptr);
  }
  link_map* loaded = nullptr;
  CHECK(dlinfo(cupti, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)));
  std::printf("%s\n", loaded->l_name);

  if (argv[1] == std::string_view("subscribe")) {
    CUpti_SubscriberHandle subscriber = nullptr;
    const auto ignore = [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {};
    CHECK(CUPTI(cuptiSubscribe)(&subscriber, ignore, nullptr));
  }
  CHECK(CUPTI(cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_MEMCPY));
  CHECK(CUPTI(cuptiActivityRegisterCallbacks)(lend, count));
  upload(5, 1001);
  CHECK(CU(cuCtxSynchronize)());
  CHECK(CUPTI(cuptiActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
  std::printf("%d\n", seen);
}
