// The CUDA twin of heat_opencl.cpp, with the same two faults.
#include <cstdlib>
#include <utility>

#include "heat_model.h"

__global__ void diffuse(const float* now, float* next, const float* conductivity,
                        const float* heater) {
  const size_t x = threadIdx.x, y = blockIdx.x, i = y * kSide + x;
  const bool inside = x > 0 && y > 0 && x < kSide - 1 && y < kSide - 1;
  const float flow =
      inside ? now[i - 1] + now[i + 1] + now[i - kSide] + now[i + kSide] - 4 * now[i] : 0;
  next[i] = now[i] + conductivity[i] * flow + (y < kHeaterRows ? heater[i] : 0);
}

static void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::fprintf(stderr, "CUDA error: %s\n", cudaGetErrorString(status));
  std::exit(1);
}

struct Solver {
  float* now;
  float* next;
  float* conductivity;
  float* heater;
};

static void step(Solver& solver, const Plate& plate) {
  constexpr cudaMemcpyKind kUp = cudaMemcpyHostToDevice;
  check(cudaMemcpy(solver.conductivity, plate.conductivity.data(), kGridBytes, kUp));
  check(cudaMemcpy(solver.heater, plate.heater.data(), kHeaterRows * kRowBytes, kUp));
  check(cudaMemcpy2D(solver.now, kRowBytes, plate.west_edge.data(), 4, 4, kSide, kUp));
  diffuse<<<kSide, kSide>>>(solver.now, solver.next, solver.conductivity, solver.heater);
  std::swap(solver.now, solver.next);
}

int main() {
  Plate plate;
  Solver solver{};
  check(cudaMalloc(&solver.now, kGridBytes));
  check(cudaMalloc(&solver.next, kGridBytes));
  check(cudaMalloc(&solver.conductivity, kGridBytes));
  check(cudaMalloc(&solver.heater, kHeaterRows * kRowBytes));
  check(cudaMemcpy(solver.now, plate.temperature.data(), kGridBytes, cudaMemcpyHostToDevice));
  for (int number = 1; number <= kSteps; ++number) {
    plate.set_inputs(number);
    step(solver, plate);
    if (number % kStepsBetweenReports != 0) continue;
    check(cudaMemcpy(plate.temperature.data(), solver.now, kGridBytes, cudaMemcpyDeviceToHost));
    plate.print_mean(number);
  }
}
