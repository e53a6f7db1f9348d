// Arrays that share a call site, and sites that serve one array. Each array has its own size.
#include <vector>

#include "cuda_driver.h"

namespace {

[[gnu::noinline]] void upload(CUdeviceptr device, const std::vector<char>& host) {
  CHECK(CU(cuMemcpyHtoD)(device, host.data(), host.size()));
}

CUdeviceptr allocate(size_t bytes) {
  CUdeviceptr device = 0;
  CHECK(CU(cuMemAlloc)(&device, bytes));
  return device;
}

}  // namespace

int main() {
  start_driver();
  const std::vector<char> rho(1001);
  const std::vector<char> energy(1002);
  const std::vector<char> mask(1003);
  const CUdeviceptr device_rho = allocate(4096);
  const CUdeviceptr shared = allocate(4096);
  upload(device_rho, rho);
  for (int step = 0; step < 4; ++step) {
    upload(device_rho, rho);
    upload(shared, energy);
    upload(shared, mask);
  }

  for (size_t slice = 0; slice < 8; ++slice) {
    const CUdeviceptr scratch = allocate(100);
    CHECK(CU(cuMemcpyHtoD)(scratch, rho.data() + 100 * slice, 100));
    CHECK(CU(cuMemFree)(scratch));
  }
}
