// One array in each kind of variable, each copied with a size of its own.
#include <cuda.h>

#include <cstdlib>
#include <vector>

#include "expect.h"

float* global_field;
float global_table[512];  // NOLINT(modernize-avoid-c-arrays)
CUdeviceptr device_field;

struct Grid {
  size_t cells;
  float* rho;
};

class Solver {
 public:
  [[gnu::noinline]] void upload() {
    CHECK(cuMemcpyHtoD(device_, pressure_, 1003));
    CHECK(cuMemcpyHtoD(device_, velocity_.data(), 1004));
    ++uploads_;
  }

 private:
  int uploads_ = 0;
  CUdeviceptr device_ = device_field;
  float* pressure_ = new float[512];
  std::vector<float> velocity_ = std::vector<float>(512);
};

[[gnu::noinline]] void upload_local() {
  auto* samples = static_cast<float*>(std::calloc(512, sizeof(float)));
  CHECK(cuMemcpyHtoD(device_field, samples, 1001));
  std::free(samples);
}

[[gnu::noinline]] void upload_grid(const Grid& grid) {
  CHECK(cuMemcpyHtoD(device_field, grid.rho, 1005));
  REQUIRE(grid.cells > 0);
}

// Both a variable size and a large alignment make GCC realign the stack through a saved pointer.
[[gnu::noinline]] void upload_from_stack(size_t spare) {
  alignas(64) float weights[512] = {};  // NOLINT(modernize-avoid-c-arrays)
  CHECK(cuMemcpyHtoD(device_field, weights, 1006));
  CHECK(cuMemcpyDtoH(__builtin_alloca(spare), device_field, spare));
}

int main(int argc, char** /*argv*/) {
  CUcontext context = nullptr;
  CHECK(cuInit(0));
  CHECK(cuDevicePrimaryCtxRetain(&context, 0));
  CHECK(cuCtxSetCurrent(context));
  CHECK(cuMemAlloc(&device_field, 4096));

  upload_local();
  global_field = new float[512];
  CHECK(cuMemcpyHtoD(device_field, global_field, 1002));
  static auto* solver = new Solver();
  solver->upload();
  static const Grid kGrid = {static_cast<size_t>(argc), new float[512]};
  upload_grid(kGrid);
  upload_from_stack(argc);
  CHECK(cuMemcpyHtoD(device_field, global_table, 1007));
}
