// Starts the stand-in for Kokkos, and uploads to one View within one region. The macros BEFORE and
// AFTER are the statements that a test wants around the start.
#include <cstdlib>
#include <vector>

#include "cuda_driver.h"
#include "stand_in.h"

void own_push(const char* name) { std::printf("own push %s\n", name); }

extern "C" void start() {
  using namespace Kokkos::Tools;
  BEFORE;
  Kokkos::initialize();
  AFTER;
  start_driver();
  std::vector<char> plain(1001);
  CUdeviceptr block = 0;
  CHECK(cuMemAlloc(&block, plain.size()));
  allocateData("density", reinterpret_cast<void*>(block), plain.size());
  pushRegion("step");
  // Kokkos' headers make this call in each deep_copy.
  Experimental::get_callbacks();
  CHECK(cuMemcpyHtoD(block, plain.data(), plain.size()));
  popRegion();
}

int main() { start(); }
