// One array for each way of writing a copy. `// SIZE: HOST DEVICE` says what it must be called.
#include <cuda.h>

#include <array>
#include <cstdlib>
#include <memory>
#include <vector>

#define CHECKED(call) \
  if ((call) != CUDA_SUCCESS) std::abort()
#define SEND(to, from, bytes) CHECKED(cuMemcpyHtoD(to, from, bytes))
#define APART [[gnu::noinline]]

CUdeviceptr pool;
size_t margin;
float table[1024];

struct Grid {
  float* rho = new float[1024];
  std::vector<float> energy = std::vector<float>(1024);
  CUdeviceptr on_device = pool;

  APART void send() {
    CHECKED(cuMemcpyHtoD(on_device, rho, 1020));
  }  // 1020: fine.rho fine.on_device
};

APART void upload(CUdeviceptr to, const void* from, size_t bytes) { SEND(to, from, bytes); }

APART void copy_up(const float* from, CUdeviceptr to, size_t bytes) {
  CHECKED(cuMemcpyHtoD(to, from, bytes));
}

template <class Value>
inline void copy_vector(CUdeviceptr to, const std::vector<Value>& values, size_t bytes) {
  copy_up(values.data(), to, bytes);
}

APART void copy_grid(const Grid* grid) {
  copy_up(grid->rho, grid->on_device, 1010);  // 1010: coarse.rho coarse.on_device
}

APART void through_staging(const float* from) {
  static float staging[1024];
  staging[0] = *from;
  from = staging;
  CHECKED(cuMemcpyHtoD(pool, from, 1011));  // 1011: from pool
}

APART void ends_in_copy(const float* from) {
  cuMemcpyHtoD(pool, from, 1012);  // 1012: last pool
}

APART void either(bool is_odd, const float* odd, const float* even) {
  if (is_odd) {
    cuMemcpyHtoD(pool, odd, 1013 + margin);  // 1013: red pool
  } else {
    cuMemcpyHtoD(pool, even, 1013 + margin);  // 1014: black pool
  }
  ++margin;
}

int main(int argc, char**) {
  CUcontext context;
  cuInit(0);
  cuDevicePrimaryCtxRetain(&context, 0);
  cuCtxSetCurrent(context);
  cuMemAlloc(&pool, 1 << 16);
  const size_t offset = argc;

  float* samples = new float[1024];
  CHECKED(cuMemcpyHtoD(pool + offset, (void*)&samples[offset], 1001));  // 1001: samples pool
  float* shifted = new float[1024];
  CHECKED(cuMemcpyHtoD(pool,                      // a comment, with (brackets
                       offset + shifted, 1002));  // 1002: shifted pool
  const auto owned = std::make_unique<float[]>(1024);
  CHECKED(cuMemcpyHtoD(pool, static_cast<const void*>(owned.get()), 1003));  // 1003: owned pool
  CHECKED(cuMemcpyHtoD(pool, table + 4, 1004));                              // 1004: table pool
  std::array<float, 512> result;
  CHECKED(cuMemcpyDtoH(result.data(), pool, 1005));  // 1005: result pool

  std::vector<float> in_macro(1024);
  SEND(pool, in_macro.data(), 1006);  // 1006: in_macro pool
  std::vector<float> by_helper(1024);
  upload(pool, by_helper.data(), 1007);  // 1007: by_helper pool
  Grid coarse;
  Grid fine;
  copy_vector(pool, coarse.energy, 1008);  // 1008: coarse.energy pool
  const auto send = [&](const float* values) { copy_up(values, pool, 1009); };
  float* by_lambda = new float[1024];
  send(by_lambda);  // 1009: by_lambda pool
  copy_grid(&coarse);
  fine.send();
  through_staging(samples);
  float* last = new float[1024];
  ends_in_copy(last);
  float* red = new float[1024];
  float* black = new float[1024];
  for (int step = 0; step < 2 * argc; ++step) either(step == 0, red, black);

  // More buffers than the recorder searches, and one address for two variables.
  std::vector<std::vector<float>> tiles(40, std::vector<float>(512));
  for (size_t i = 0; i < tiles.size(); ++i) copy_up(&tiles[i][0], pool, 1015);  // 1015: tiles pool
  float* earlier = static_cast<float*>(std::calloc(1, 4000));
  copy_up(earlier, pool, 1016);  // 1016: earlier pool
  std::free(earlier);
  float* later = static_cast<float*>(std::calloc(1, 4000));
  copy_up(later, pool, 1017);  // 1017: later pool
  return samples == last || red == black || by_lambda == later;
}
