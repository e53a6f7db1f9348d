// What the CUDA programs of the savings benchmark share. tests/support/savings.py describes their
// command line and their output.
#pragma once

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <sstream>
#include <string>

using Clock = std::chrono::steady_clock;
// A case sets itself up, calls `start_clock`, and runs its loop. The clock stops when the case has
// returned and the device is idle. What it set up is left to the exit, so that no release is timed.
using Cases = std::map<std::string, void (*)(bool is_fixed)>;

constexpr size_t kMebibyte = size_t{1} << 20U;
constexpr cudaMemcpyKind kUp = cudaMemcpyHostToDevice;
constexpr cudaMemcpyKind kDown = cudaMemcpyDeviceToHost;

inline Clock::time_point started;

// Stands for a kernel of a known length. If there is an output, its first word changes.
static __global__ void compute(long long microseconds, char* output = nullptr) {
  long long start = 0;
  long long time = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do {
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  } while (time - start < microseconds * 1000);
  if (output != nullptr) ++*reinterpret_cast<uint64_t*>(output);
}

// Loads a kernel now, as its first launch otherwise would.
template <typename Kernel>
void load(Kernel* kernel) {
  cudaFuncAttributes attributes;
  cudaFuncGetAttributes(&attributes, kernel);
}

inline void start_clock() {
  compute<<<1, 1>>>(0);
  cudaDeviceSynchronize();
  started = Clock::now();
}

template <typename Element = char>
Element* on_device(size_t count) {
  Element* memory = nullptr;
  cudaMalloc(&memory, count * sizeof(Element));
  return memory;
}

template <typename Element = char>
Element* pinned(size_t count) {
  Element* memory = nullptr;
  cudaMallocHost(&memory, count * sizeof(Element));
  return memory;
}

inline void wait_for_line() {
  for (int letter = 0; letter != '\n' && letter != EOF;) letter = std::getchar();
}

inline bool time_once(void (*run)(bool), const std::string& variant) {
  if (variant != "slow" && variant != "fixed") return false;
  run(variant == "fixed");
  cudaDeviceSynchronize();
  const std::chrono::nanoseconds time = Clock::now() - started;
  if (const cudaError_t error = cudaGetLastError(); error != cudaSuccess) {
    std::fprintf(stderr, "%s\n", cudaGetErrorString(error));
    std::exit(1);
  }
  std::printf("%s %lld\n", variant.c_str(), static_cast<long long>(time.count()));
  return true;
}

inline int run_case(const Cases& cases, int argc, char** argv) {
  const auto usage = [&] {
    std::fprintf(stderr, "usage: %s CASE slow|fixed|slow,fixed [REPEATS]\n", argv[0]);
    return 2;
  };
  if (argc < 3 || cases.count(argv[1]) == 0) return usage();
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  const char* wait = std::getenv("SAVINGS_WAIT");
  const bool waits_warm = wait != nullptr && wait == std::string("warm");
  if (waits_warm) start_clock();
  if (wait != nullptr) {
    std::puts("ready");
    wait_for_line();
  }
  for (int repeats = argc > 3 ? std::atoi(argv[3]) : 1; repeats > 0; --repeats) {
    std::istringstream variants(argv[2]);
    for (std::string variant; std::getline(variants, variant, ',');) {
      if (!time_once(cases.at(argv[1]), variant)) return usage();
    }
  }
  if (waits_warm) wait_for_line();
  return 0;
}
