#pragma once

#include <CL/cl.h>

#include <array>

#include "expect.h"

// The first device of the first platform, whose name goes to standard error.
struct Device {
  cl_device_id id = nullptr;
  cl_context context = nullptr;
  cl_command_queue queue = nullptr;

  Device() {
    cl_platform_id platform = nullptr;
    CHECK(clGetPlatformIDs(1, &platform, nullptr));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &id, nullptr));
    std::array<char, 256> name{};
    CHECK(clGetDeviceInfo(id, CL_DEVICE_NAME, name.size(), name.data(), nullptr));
    std::fprintf(stderr, "device: %s\n", name.data());
    context = clCreateContext(nullptr, 1, &id, nullptr, nullptr, nullptr);
    queue = clCreateCommandQueueWithProperties(context, id, nullptr, nullptr);
    REQUIRE(queue != nullptr);
  }

  [[nodiscard]] cl_mem buffer(size_t bytes, cl_mem_flags flags = 0) const {
    cl_mem made = clCreateBuffer(context, flags, bytes, nullptr, nullptr);
    REQUIRE(made != nullptr);
    return made;
  }

  [[nodiscard]] cl_kernel kernel(const char* source, const char* name, cl_mem argument) const {
    cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
    CHECK(clBuildProgram(program, 1, &id, "", nullptr, nullptr));
    cl_kernel made = clCreateKernel(program, name, nullptr);
    CHECK(clSetKernelArg(made, 0, sizeof(cl_mem), &argument));
    return made;
  }
};

// The wait list and the event, where a call has neither.
#define ALONE 0, nullptr, nullptr
