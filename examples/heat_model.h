// The host side of a small heat solver, shared by its OpenCL and CUDA versions.
#pragma once

#include <cstdio>
#include <numeric>
#include <vector>

constexpr size_t kSide = 1024;
constexpr size_t kCells = kSide * kSide;
constexpr size_t kRowBytes = kSide * sizeof(float);
constexpr size_t kGridBytes = kCells * sizeof(float);
constexpr size_t kHeaterRows = 64;
constexpr int kSteps = 200;
constexpr int kStepsBetweenReports = 50;

struct Plate {
  std::vector<float> temperature = std::vector<float>(kCells, 20);
  std::vector<float> conductivity = std::vector<float>(kCells, 0.2F);
  std::vector<float> heater = std::vector<float>(kHeaterRows * kSide);
  std::vector<float> west_edge = std::vector<float>(kSide);

  void set_inputs(int step) {
    heater.assign(heater.size(), step % 20 < 10 ? 0.5F : 0);
    west_edge.assign(west_edge.size(), 20 + 0.1F * static_cast<float>(step));
  }

  void print_mean(int step) const {
    const double sum = std::accumulate(temperature.begin(), temperature.end(), 0.0);
    std::printf("step %d: mean temperature %.3f\n", step, sum / kCells);
  }
};
