// Devices, streams, events and kernels. A kernel takes a microsecond for each block of its grid.
#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <list>
#include <thread>

#include "machine.h"

struct CUevent_st {
  uint64_t time = 0;
};

namespace stand_in {
namespace {

std::list<CUstream_st>& streams() {
  static auto* all = new std::list<CUstream_st>(1);
  return *all;
}

CUstream_st& resolve(CUstream handle) {
  if (handle == nullptr) handle = per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  if (handle == CU_STREAM_LEGACY) return streams().front();
  if (handle != CU_STREAM_PER_THREAD) return *handle;
  thread_local CUstream_st& own = streams().emplace_back();
  return own;
}

uint64_t ready_time(const CUstream_st& stream) {
  uint64_t ready = std::max(stream.busy_until, time_now());
  for (const CUstream_st& other : streams()) {
    const bool one_is_legacy = &stream == &streams().front() || &other == &streams().front();
    if (one_is_legacy && stream.blocking && other.blocking)
      ready = std::max(ready, other.busy_until);
  }
  return ready;
}

// With STAND_IN_LOG, prints each call that makes a context, waits, or adds work to a stream.
void log_call(const char* what) {
  static const bool kIsWanted = std::getenv("STAND_IN_LOG") != nullptr;
  if (kIsWanted) std::printf("driver: %s\n", what);
}

void inject() {
  const char* path = std::getenv("CUDA_INJECTION64_PATH");
  void* tool = path != nullptr ? dlopen(path, RTLD_NOW) : nullptr;
  if (tool != nullptr) reinterpret_cast<int (*)()>(dlsym(tool, "InitializeInjection"))();
}

CUresult wait_until(std::unique_lock<std::recursive_mutex> lock, uint64_t time) {
  lock.unlock();
  while (time_now() < time) std::this_thread::yield();
  return CUDA_SUCCESS;
}

}  // namespace

Machine& machine() {
  static Machine* const kMachine = [] {
    auto* made = new Machine();
    const char* first = std::getenv("STAND_IN_CORRELATION");
    // A real driver cannot be used in a forked child. This one can, so that the tests can check
    // what the recorder does there.
    pthread_atfork([] { machine().mutex.lock(); }, [] { machine().mutex.unlock(); },
                   [] { new (&machine().mutex) std::recursive_mutex(); });
    made->correlation = first != nullptr ? std::strtoul(first, nullptr, 0) : 0;
    return made;
  }();
  return *kMachine;
}

uint64_t time_now() { return std::chrono::system_clock::now().time_since_epoch().count(); }

CUresult submit(CUstream handle, std::vector<Work> works, bool blocking) {
  log_call("work");
  std::unique_lock lock(machine().mutex);
  CUstream_st& stream = resolve(handle);
  const Listener listener = machine().listener;
  if (++machine().correlation == 0) ++machine().correlation;
  if (listener.on_call != nullptr && !works.empty()) {
    listener.on_call(machine().correlation, works.front());
  }
  for (Work& work : works) {
    work.correlation = machine().correlation;
    work.start = ready_time(stream);
    stream.busy_until = work.start + work.duration;
    if (listener.on_work != nullptr) listener.on_work(work);
  }
  return wait_until(std::move(lock), blocking ? stream.busy_until : 0);
}

}  // namespace stand_in

using namespace stand_in;

CUresult cuInit(unsigned) {
  log_call("start");
  static std::once_flag injected;
  std::call_once(injected, inject);
  return std::getenv("STAND_IN_NO_DEVICE") != nullptr ? CUDA_ERROR_NO_DEVICE : CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int* version) {
  const char* wanted = std::getenv("STAND_IN_DRIVER_VERSION");
  *version = wanted != nullptr ? static_cast<int>(std::strtol(wanted, nullptr, 10)) : 13000;
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = error == CUDA_ERROR_NO_DEVICE ? "CUDA_ERROR_NO_DEVICE" : "CUDA_ERROR_INVALID_VALUE";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  std::snprintf(name, size, "Stand-in %d", device);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid_v2(CUuuid* uuid, CUdevice device) {
  std::fill_n(uuid->bytes, sizeof uuid->bytes, 'A' + device);
  return CUDA_SUCCESS;
}

// A context is its device's number plus one.
CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  log_call("context");
  *context = reinterpret_cast<CUcontext>(intptr_t{device} + 1);
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  current_device = static_cast<int>(reinterpret_cast<intptr_t>(context) - 1);
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  *device = current_device;
  return current_device >= 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
  log_call("stream");
  const std::lock_guard lock(machine().mutex);
  *stream = &streams().emplace_back(CUstream_st{flags != CU_STREAM_NON_BLOCKING});
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy_v2(CUstream stream) {
  const std::lock_guard lock(machine().mutex);
  streams().remove_if([stream](const CUstream_st& other) { return &other == stream; });
  return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
  log_call("wait");
  std::unique_lock lock(machine().mutex);
  const uint64_t ready = ready_time(resolve(stream));
  return wait_until(std::move(lock), ready);
}

CUresult cuCtxSynchronize() { return cuStreamSynchronize(CU_STREAM_LEGACY); }

CUresult cuEventCreate(CUevent* event, unsigned) {
  *event = new CUevent_st();
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent event) {
  delete event;
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  log_call("event");
  const std::lock_guard lock(machine().mutex);
  event->time = ready_time(resolve(stream));
  return CUDA_SUCCESS;
}

CUresult cuLaunchHostFunc(CUstream, CUhostFn function, void* data) {
  function(data);
  return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
  const std::lock_guard lock(machine().mutex);
  resolve(stream).busy_until = std::max(resolve(stream).busy_until, event->time);
  return CUDA_SUCCESS;
}

extern "C" CUresult cuProfilerStart() { return CUDA_SUCCESS; }
extern "C" CUresult cuProfilerStop() { return CUDA_SUCCESS; }

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  const std::lock_guard lock(machine().mutex);
  const bool is_capturing = resolve(stream).capture != nullptr;
  *status = is_capturing ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule, const char*) {
  *function = reinterpret_cast<CUfunction>(new char);
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction, unsigned x, unsigned y, unsigned z, unsigned, unsigned,
                        unsigned, unsigned, CUstream stream, void**, void**) {
  const std::array grid{static_cast<int>(x), static_cast<int>(y), static_cast<int>(z)};
  return submit(stream,
                {{.kind = Work::Kind::kKernel, .duration = uint64_t{x} * 1000, .grid = grid}});
}
