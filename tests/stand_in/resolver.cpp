// The stand-in's cuGetProcAddress. Like a real driver's, it returns other pointers than dlsym does.
#include <dlfcn.h>

#include <string>

#include "machine.h"

namespace {

template <auto kFunction, bool kPerThread>
struct Variant;

template <class... Arguments, CUresult (*kFunction)(Arguments...), bool kPerThread>
struct Variant<kFunction, kPerThread> {
  static CUresult call(Arguments... arguments) {
    stand_in::per_thread = kPerThread;
    const CUresult result = kFunction(arguments...);
    stand_in::per_thread = false;
    return result;
  }
};

struct Entry {
  std::string name;
  int since;
  void* legacy;
  void* per_thread;
};

template <auto kFunction>
Entry entry(const char* name, int since) {
  return {name, since, reinterpret_cast<void*>(Variant<kFunction, false>::call),
          reinterpret_cast<void*>(Variant<kFunction, true>::call)};
}

// A variant of a future driver, whose arguments come in another order.
CUresult future_upload(size_t bytes, CUdeviceptr to, const void* from) {
  return cuMemcpyHtoD_v2(to, from, bytes);
}

// The functions that have a per-thread variant or several versions. The latest version comes first.
const std::vector<Entry>& entries() {
#define PLAIN(name, since) entry<name>(#name, since)
#define SECOND(name, since) entry<name##_v2>(#name, since)
  static const std::vector<Entry> kEntries = {
      entry<future_upload>("cuMemcpyHtoD", 14000),
      PLAIN(cuFabricCpyBatchAsync, 13050),
      PLAIN(cuMemcpyWithAttributesAsync, 13020),
      PLAIN(cuMemcpy3DWithAttributesAsync, 13020),
      SECOND(cuLaunchHostFunc, 13010),
      PLAIN(cuLaunchHostFunc, 10000),
      SECOND(cuMemcpyBatchAsync, 13000),
      PLAIN(cuMemcpyBatchAsync, 12080),
      SECOND(cuMemcpy3DBatchAsync, 13000),
      SECOND(cuMemcpyHtoD, 3020),
      SECOND(cuMemcpyDtoH, 3020),
      SECOND(cuMemcpyDtoD, 3020),
      SECOND(cuMemcpyHtoDAsync, 3020),
      SECOND(cuMemcpyDtoHAsync, 3020),
      SECOND(cuMemcpyDtoDAsync, 3020),
      SECOND(cuMemcpyHtoA, 3020),
      SECOND(cuMemcpyDtoA, 3020),
      SECOND(cuMemcpyAtoD, 3020),
      SECOND(cuMemcpyAtoA, 3020),
      SECOND(cuMemcpyAtoHAsync, 3020),
      SECOND(cuMemcpy2D, 3020),
      SECOND(cuMemcpy2DUnaligned, 3020),
      SECOND(cuMemcpy3DAsync, 3020),
      SECOND(cuMemsetD32, 3020),
      PLAIN(cuMemsetD2D16Async, 3020),
      PLAIN(cuMemcpy, 4000),
      PLAIN(cuMemcpyAsync, 4000),
      PLAIN(cuMemcpyPeerAsync, 4000),
      PLAIN(cuMemAllocAsync, 11020),
      PLAIN(cuMemFreeAsync, 11020),
      PLAIN(cuStreamSynchronize, 2000),
      PLAIN(cuGraphLaunch, 10000),
  };
  return kEntries;
}

}  // namespace

extern "C" CUresult cuGetProcAddress(const char* name, void** function, int version,
                                     cuuint64_t flags) {
  for (const Entry& known : entries()) {
    if (known.name != name || known.since > version) continue;
    *function =
        flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM ? known.per_thread : known.legacy;
    return CUDA_SUCCESS;
  }
  static void* const kSelf = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  const bool is_first_resolver = name == std::string("cuGetProcAddress") && version < 12000;
  *function = is_first_resolver ? nullptr : dlsym(kSelf, (std::string(name) + "_v2").c_str());
  if (*function == nullptr) *function = dlsym(kSelf, name);
  return CUDA_SUCCESS;
}

CUresult cuGetProcAddress_v2(const char* name, void** function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult* status) {
  const CUresult result = cuGetProcAddress(name, function, version, flags);
  if (status != nullptr) {
    *status =
        *function != nullptr ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
  }
  return result;
}
