// cuBLAS makes its copies from a CUDA runtime of its own.
#include <cublas_v2.h>

#include <vector>

#include "../../programs/expect.h"

int main() {
  constexpr int kOrder = 64;
  std::vector<float> matrix(100 * kOrder, 1);
  float* host = matrix.data();
  float* device = nullptr;
  cublasHandle_t handle = nullptr;
  CHECK(cublasCreate(&handle));
  CHECK(cudaMalloc(&device, sizeof(float) * kOrder * kOrder));

  CHECK(cublasSetMatrix(kOrder, kOrder, 4, host, 100, device, kOrder));
  COPIED({"HtoD", "pageable", host, device, 16384, {256, 64, 1, 400, 25600, 256, 16384, 64}});
  const float factor = 2;
  CHECK(cublasSscal(handle, kOrder * kOrder, &factor, device, 1));
  CHECK(cublasGetMatrix(kOrder, kOrder, 4, device, kOrder, host, kOrder));
  COPIED({"DtoH", "pageable", device, host, 16384});
  CHECK(cublasSetVector(50, 4, host, 2, device, 1));
  COPIED({"HtoD", "pageable", host, device, 200, {4, 50, 1, 8, 400, 4, 200, 50}});
  REQUIRE(matrix[0] == 2);
  CHECK(cublasDestroy(handle));
}
