// Reaches the CUDA driver by the route that the build and the program's first argument choose.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <string>

#include "expect.h"

// "dlsym", "resolver" (cuGetProcAddress) or "per-thread" (the same, with per-thread default
// streams).
inline std::string route = "dlsym";  // NOLINT(bugprone-throwing-static-initialization)

inline void* find_driver_function(const char* name, const char* symbol, int version = 13000) {
  static void* const kDriver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  REQUIRE(kDriver != nullptr);
  if (route == "dlsym") return dlsym(kDriver, symbol);

  // As the CUDA runtime does, get the resolver through itself.
  auto resolve =
      reinterpret_cast<decltype(&cuGetProcAddress)>(dlsym(kDriver, "cuGetProcAddress_v2"));
  void* found = nullptr;
  CHECK(resolve("cuGetProcAddress", &found, 12000, 0, nullptr));
  resolve = reinterpret_cast<decltype(resolve)>(found);
  CHECK(resolve(name, &found, version, route == "per-thread" ? 2 : 0, nullptr));
  return found;
}

#define QUOTED(symbol) #symbol
#ifdef LINKED
#define CU(name) name
#else
#define CU(name) reinterpret_cast<decltype(&(name))>(find_driver_function(#name, QUOTED(name)))
#endif

inline CUcontext start_driver(CUdevice device = 0) {
  CUcontext context = nullptr;
  CHECK(CU(cuInit)(0));
  CHECK(CU(cuDevicePrimaryCtxRetain)(&context, device));
  CHECK(CU(cuCtxSetCurrent)(context));
  return context;
}
