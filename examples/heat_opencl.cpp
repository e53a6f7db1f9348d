// Heat spreading through a plate. It has two common faults: the conductivity never changes but is
// uploaded at every step, and a column is sent as 1,024 rows of four bytes.
#include <CL/cl.h>

#include <array>
#include <cstdlib>
#include <utility>

#include "heat_model.h"

namespace {

constexpr const char* kSource = R"(
kernel void diffuse(global const float* now, global float* next, global const float* conductivity,
                    global const float* heater) {
  const int x = get_global_id(0), y = get_global_id(1), i = y * SIDE + x;
  const bool inside = x > 0 && y > 0 && x < SIDE - 1 && y < SIDE - 1;
  const float flow = inside ? now[i - 1] + now[i + 1] + now[i - SIDE] + now[i + SIDE] - 4 * now[i] : 0;
  next[i] = now[i] + conductivity[i] * flow + (y < HEATER_ROWS ? heater[i] : 0);
})";

void check(cl_int status) {
  if (status == CL_SUCCESS) return;
  std::fprintf(stderr, "OpenCL error %d\n", status);
  std::exit(1);
}

struct Solver {
  cl_command_queue queue;
  cl_kernel diffuse;
  cl_mem now;
  cl_mem next;
  cl_mem conductivity;
  cl_mem heater;
};

Solver set_up(Plate& plate) {
  cl_platform_id platform = nullptr;
  cl_device_id device = nullptr;
  check(clGetPlatformIDs(1, &platform, nullptr));
  check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
  cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  const char* source = kSource;
  cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
  std::array<char, 64> sizes{};
  std::snprintf(sizes.data(), sizes.size(), "-DSIDE=%zu -DHEATER_ROWS=%zu", kSide, kHeaterRows);
  check(clBuildProgram(program, 1, &device, sizes.data(), nullptr, nullptr));

  float* start = plate.temperature.data();
  return {clCreateCommandQueue(context, device, 0, nullptr),
          clCreateKernel(program, "diffuse", nullptr),
          clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, kGridBytes, start, nullptr),
          clCreateBuffer(context, 0, kGridBytes, nullptr, nullptr),
          clCreateBuffer(context, CL_MEM_READ_ONLY, kGridBytes, nullptr, nullptr),
          clCreateBuffer(context, CL_MEM_READ_ONLY, kHeaterRows * kRowBytes, nullptr, nullptr)};
}

void step(Solver& solver, const Plate& plate) {
  check(clEnqueueWriteBuffer(solver.queue, solver.conductivity, CL_TRUE, 0, kGridBytes,
                             plate.conductivity.data(), 0, nullptr, nullptr));
  check(clEnqueueWriteBuffer(solver.queue, solver.heater, CL_TRUE, 0, kHeaterRows * kRowBytes,
                             plate.heater.data(), 0, nullptr, nullptr));
  const std::array<size_t, 3> corner{};
  const std::array<size_t, 3> column = {sizeof(float), kSide, 1};
  check(clEnqueueWriteBufferRect(solver.queue, solver.now, CL_TRUE, corner.data(), corner.data(),
                                 column.data(), kRowBytes, 0, 0, 0, plate.west_edge.data(), 0,
                                 nullptr, nullptr));

  cl_uint index = 0;
  for (cl_mem argument : {solver.now, solver.next, solver.conductivity, solver.heater}) {
    check(clSetKernelArg(solver.diffuse, index++, sizeof(cl_mem), &argument));
  }
  const std::array<size_t, 2> grid = {kSide, kSide};
  check(clEnqueueNDRangeKernel(solver.queue, solver.diffuse, 2, nullptr, grid.data(), nullptr, 0,
                               nullptr, nullptr));
  std::swap(solver.now, solver.next);
}

}  // namespace

int main() {
  Plate plate;
  Solver solver = set_up(plate);
  for (int number = 1; number <= kSteps; ++number) {
    plate.set_inputs(number);
    step(solver, plate);
    if (number % kStepsBetweenReports != 0) continue;
    check(clEnqueueReadBuffer(solver.queue, solver.now, CL_TRUE, 0, kGridBytes,
                              plate.temperature.data(), 0, nullptr, nullptr));
    plate.print_mean(number);
  }
}
