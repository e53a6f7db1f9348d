// OpenCL copies whose data repeats or changes, on a driver that really moves it.
#include "noise.h"
#include "opencl_device.h"
#include "scenario.h"

namespace {

constexpr size_t kBytes = size_t{256} << 10U;
constexpr size_t kWords = kBytes / sizeof(uint64_t);

cl_mem buffer_of(const Device& device, uint64_t seed) {
  auto data = noise(kWords, seed);
  cl_mem made = clCreateBuffer(device.context, CL_MEM_COPY_HOST_PTR, kBytes, data.data(), nullptr);
  REQUIRE(made != nullptr);
  return made;
}

// Each read brings back another buffer's data, and the last is never waited for.
void reads() {
  const Device device;
  const std::array buffers{buffer_of(device, 1), buffer_of(device, 2), buffer_of(device, 3)};
  static std::array<uint64_t, kWords> host;
  const auto read = [&](cl_mem buffer, cl_bool blocking, cl_event* event) {
    CHECK(clEnqueueReadBuffer(device.queue, buffer, blocking, 0, kBytes, host.data(), 0, nullptr,
                              event));
  };
  read(buffers[0], CL_TRUE, nullptr);
  read(buffers[1], CL_FALSE, nullptr);
  CHECK(clFinish(device.queue));
  cl_event event = nullptr;
  read(buffers[2], CL_FALSE, &event);
  CHECK(clWaitForEvents(1, &event));
  read(buffers[0], CL_FALSE, &event);
  for (cl_int status = CL_QUEUED; status != CL_COMPLETE;) {
    CHECK(clFlush(device.queue));
    CHECK(
        clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr));
  }
}

// The same data is copied as a plain range, and as a box within a larger array.
void box() {
  constexpr size_t kRow = 128;
  constexpr size_t kRows = 16;
  const Device device;
  cl_mem buffer = buffer_of(device, 1);
  const std::array<size_t, 3> origin{};
  const std::array<size_t, 3> region{kRow, kRows, kBytes / kRow / kRows};
  auto array = noise(4 * kWords, 2);
  CHECK(clEnqueueReadBufferRect(device.queue, buffer, CL_TRUE, origin.data(), origin.data(),
                                region.data(), 0, 0, 2 * kRow, 4 * kRow * kRows, array.data(),
                                ALONE));
  auto plain = noise(kWords, 1);
  CHECK(clEnqueueWriteBuffer(device.queue, buffer, CL_TRUE, 0, kBytes, plain.data(), ALONE));
}

}  // namespace

int main(int argc, char** argv) {
  return run_scenario(argc, argv, {SCENARIO(reads), SCENARIO(box)});
}
