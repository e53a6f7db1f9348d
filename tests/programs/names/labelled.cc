// Labels win over names in the source. `// SIZE: HOST DEVICE` says what each copy must be called.
#include <cuda.h>
#include <xfertrace.h>

int main() {
  static char host[4096];
  CUdeviceptr device;
  cuInit(0);
  cuMemAlloc(&device, sizeof host);
  xfertrace_label(host, 2048, "density");
  cuMemcpyHtoD(device, host + 8, 1001);     // 1001: density device
  cuMemcpyHtoD(device, host + 2048, 1002);  // 1002: host device
  xfertrace_label(reinterpret_cast<void*>(device), sizeof host, "field");
  cuMemcpyDtoH(host, device + 8, 1003);  // 1003: density field
  xfertrace_label(host, 2048, nullptr);
  cuMemcpyHtoD(device, host, 1004);  // 1004: host field
  cuMemFree(device);
  return cuMemcpyDtoH(host, device, 1005);  // 1005: host device
}
