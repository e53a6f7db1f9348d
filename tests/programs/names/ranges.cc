// Copies in NVTX ranges and on two streams.
#include <cuda.h>
#include <nvtx3/nvToolsExt.h>

#include <thread>

static char host[4096];
static CUdeviceptr device;

static void upload(size_t bytes, CUstream stream = nullptr) {
  if (cuMemcpyHtoDAsync(device, host, bytes, stream) != CUDA_SUCCESS) __builtin_trap();
}

int main() {
  const int depth = nvtxRangePushA("step");
  CUcontext context;
  CUstream stream;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);
  cuMemAlloc(&device, sizeof host);
  cuStreamCreate(&stream, 0);
  upload(1);

  nvtxDomainHandle_t domain = nvtxDomainCreateA("solver");
  nvtxEventAttributes_t halo = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  halo.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  halo.message.registered = nvtxDomainRegisterStringA(domain, "halo");
  nvtxDomainRangePushEx(domain, &halo);
  upload(10, stream);
  nvtxRangePop();
  upload(100, stream);
  nvtxDomainRangePop(domain);

  std::thread([] { nvtxRangePushA("left open"); }).join();
  std::thread(upload, 1000, stream).join();

  const nvtxRangeId_t epoch = nvtxRangeStartW(L"\u00e9poque");
  std::thread(upload, 2000, stream).join();
  std::thread(nvtxRangeEnd, epoch).join();
  cuCtxSynchronize();
  return depth == NVTX_NO_PUSH_POP_TRACKING ? 0 : 1;
}
