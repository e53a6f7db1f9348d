// Does what each word of its input says, on the stand-in CUDA driver. Some words take the next one
// as their argument.
#include <malloc.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xfertrace.h>

#include <array>
#include <cstring>
#include <iostream>
#include <thread>

#include "cuda_driver.h"

namespace {

constexpr size_t kBytes = 1 << 20;

CUstream stream = nullptr;
CUfunction kernel = nullptr;
CUgraphExec graph = nullptr;
CUdeviceptr weights = 0, reused = 0;
void* pinned = nullptr;
nvtxRangeId_t started = 0;

[[gnu::noinline]] void set_up() {
  start_driver();
  CHECK(CU(cuStreamCreate)(&stream, CU_STREAM_NON_BLOCKING));
  CHECK(CU(cuModuleGetFunction)(&kernel, nullptr, "advance"));
  CHECK(CU(cuMemAlloc)(&weights, kBytes));
  CHECK(CU(cuMemAllocHost)(&pinned, kBytes));
  std::memset(pinned, 1, kBytes);
  xfertrace_label(pinned, kBytes, "batch");
  CHECK(CU(cuMemAddressReserve)(&reused, kBytes, 0, 0, 0));
}

void upload(size_t bytes) {
  CHECK(CU(cuMemcpyHtoDAsync)(weights, pinned, bytes, stream));
  CHECK(CU(cuStreamSynchronize)(stream));
}

// The stand-in's kernels take a microsecond for each block.
void launch(unsigned microseconds) {
  CHECK(CU(cuLaunchKernel)(kernel, microseconds, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr));
}

[[gnu::noinline]] void capture(size_t bytes) {
  CUgraph captured = nullptr;
  CHECK(CU(cuStreamBeginCapture)(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  CHECK(CU(cuMemcpyHtoDAsync)(weights, pinned, bytes, stream));
  CHECK(CU(cuStreamEndCapture)(stream, &captured));
  CHECK(CU(cuGraphInstantiate)(&graph, captured, 0));
}

// What a server does for each request, on a thread of its own.
void serve(size_t number) {
  CHECK(CU(cuCtxSetCurrent)(reinterpret_cast<CUcontext>(1)));
  const std::string name = "request " + std::to_string(number);
  const nvtxRangeId_t range = nvtxRangeStartA(name.c_str());
  nvtxRangePushA(name.c_str());
  CUstream own = nullptr;
  CUevent event = nullptr;
  CUdeviceptr scratch = 0;
  CHECK(CU(cuStreamCreate)(&own, 0));
  CHECK(CU(cuEventCreate)(&event, 0));
  CHECK(CU(cuMemAllocAsync)(&scratch, 64, CU_STREAM_PER_THREAD));
  CHECK(CU(cuMemcpyHtoDAsync)(scratch, pinned, 64, own));
  launch(0);
  CHECK(CU(cuEventRecord)(event, own));
  CHECK(CU(cuStreamSynchronize)(own));
  CHECK(CU(cuMemFree)(scratch));
  CHECK(CU(cuEventDestroy)(event));
  CHECK(CU(cuStreamDestroy)(own));
  nvtxRangePop();
  nvtxRangeEnd(range);
}

void serve_on_four_threads(size_t requests) {
  std::array<std::jthread, 4> threads;
  for (std::jthread& thread : threads) {
    thread = std::jthread([requests] {
      for (size_t number = 0; number < requests; ++number) serve(number % 10);
    });
  }
}

template <class Value>
Value next() {
  Value value{};
  REQUIRE(static_cast<bool>(std::cin >> value));
  return value;
}

void call_profiler(const char* name) {
  CHECK(reinterpret_cast<CUresult (*)()>(find_driver_function(name, name))());
}

// The child goes on, and the parent ends with it.
void fork_and_wait() {
  int status = 0;
  const pid_t child = fork();
  if (child == 0) return;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
  std::exit(0);
}

// Returns false for a word that it does not know.
bool switch_window(const std::string& word) {
  if (word == "start") return call_profiler("cuProfilerStart"), true;
  if (word == "stop") return call_profiler("cuProfilerStop"), true;
  if (word == "push") return nvtxRangePushA(next<std::string>().c_str()), true;
  if (word == "pop") return nvtxRangePop(), true;
  if (word == "begin") return started = nvtxRangeStartA(next<std::string>().c_str()), true;
  if (word == "end") return std::thread(nvtxRangeEnd, started).join(), true;
  return false;
}

void obey_all();

void obey(const std::string& word) {
  if (word == "crowd") return serve_on_four_threads(next<size_t>());
  if (word == "leave") {
    std::thread(obey_all).detach();
    pthread_exit(nullptr);
  }
  if (word == "set-up") return set_up();
  if (word == "upload") return upload(next<size_t>());
  if (word == "launch") return launch(next<unsigned>());
  if (word == "capture") return capture(next<size_t>());
  if (word == "replay") return CHECK(CU(cuGraphLaunch)(graph, stream));
  if (word == "map") return CHECK(CU(cuMemMap)(reused, next<size_t>(), 0, 0, 0));
  if (word == "unmap") return CHECK(CU(cuMemUnmap)(reused, next<size_t>()));
  if (word == "download") return CHECK(CU(cuMemcpyDtoH)(pinned, reused, next<size_t>()));
  if (word == "exec") return CHECK(execl("/proc/self/exe", "windows", nullptr));
  if (word == "fork") return fork_and_wait();
  if (word == "sleep") return std::this_thread::sleep_for(std::chrono::milliseconds(next<int>()));
  if (word == "serve") {
    for (auto left = next<size_t>(); left > 0; --left) std::thread(serve, left).join();
  } else if (word == "heap") {
    std::cout << mallinfo2().uordblks << '\n' << std::flush;
  } else {
    REQUIRE(switch_window(word));
  }
}

void obey_all() {
  for (std::string word; std::cin >> word;) obey(word);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1) route = argv[1];
  obey_all();
}
