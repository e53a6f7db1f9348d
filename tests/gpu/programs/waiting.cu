// Small downloads that are held up, or not, by a kernel of 50 ms.
#include <cuda_runtime.h>

#include "../../programs/expect.h"

__global__ void spin(unsigned long long nanoseconds) {
  unsigned long long start = 0;
  unsigned long long time = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do {
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  } while (time - start < nanoseconds);
}

int main() {
  constexpr unsigned long long kLong = 50'000'000;
  constexpr cudaMemcpyKind kDown = cudaMemcpyDeviceToHost;
  static char host[4096];
  char* device = nullptr;
  cudaStream_t busy = nullptr;
  cudaStream_t other = nullptr;
  cudaEvent_t done = nullptr;
  CHECK(cudaMalloc(&device, sizeof host));
  CHECK(cudaStreamCreateWithFlags(&busy, cudaStreamNonBlocking));
  CHECK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
  CHECK(cudaEventCreate(&done));

  spin<<<1, 1>>>(kLong);
  CHECK(cudaMemcpy(host, device, 1001, kDown));  // behind it on the same stream

  spin<<<1, 1, 0, busy>>>(kLong);
  CHECK(cudaMemcpyAsync(host, device, 1002, kDown, other));  // beside it
  CHECK(cudaEventRecord(done, busy));
  CHECK(cudaStreamWaitEvent(other, done));
  CHECK(cudaMemcpyAsync(host, device, 1003, kDown, other));  // behind it through an event
  CHECK(cudaDeviceSynchronize());
}
