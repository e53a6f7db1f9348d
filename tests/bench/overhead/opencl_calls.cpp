// The OpenCL workloads. With BENCH_EVENTS, the program times its own commands, which is the least
// that device times can cost.
#include "../../programs/opencl_device.h"
#include "timing.h"

namespace {

constexpr int kCalls = 500;

void read_and_release(cl_event event) {
  for (const cl_profiling_info name : {CL_PROFILING_COMMAND_START, CL_PROFILING_COMMAND_END}) {
    cl_ulong time = 0;
    CHECK(clGetEventProfilingInfo(event, name, sizeof time, &time, nullptr));
  }
  CHECK(clReleaseEvent(event));
}

}  // namespace

int main() {
  static std::array<char, 64> host{};
  const bool has_events = std::getenv("BENCH_EVENTS") != nullptr;
  const Device device;
  const auto make_round = [&device, has_events] {
    const std::array<cl_queue_properties, 3> profiling{CL_QUEUE_PROPERTIES,
                                                       CL_QUEUE_PROFILING_ENABLE, 0};
    cl_command_queue queue = clCreateCommandQueueWithProperties(
        device.context, device.id, has_events ? profiling.data() : nullptr, nullptr);
    return [queue, has_events, buffer = device.buffer(host.size())] {
      std::array<cl_event, kCalls> events{};
      for (cl_event& event : events) {
        CHECK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, host.size(), host.data(), 0, nullptr,
                                   has_events ? &event : nullptr));
      }
      CHECK(clFinish(queue));
      if (has_events) std::ranges::for_each(events, read_and_release);
    };
  };
  measure("write", 1, 80, kCalls, make_round);
  measure("write, 8 threads", 8, 8, kCalls, make_round);
}
