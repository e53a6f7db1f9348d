// Uses of OpenCL beyond the forms of copy.
#include <atomic>
#include <chrono>
#include <memory>
#include <thread>
#include <vector>

#include "opencl_device.h"
#include "scenario.h"

namespace {

std::array<char, 4096> host;

void print_queue(const Device& device, cl_command_queue queue) {
  cl_mem buffer = device.buffer(host.size());
  cl_event event = nullptr;
  CHECK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, 1000, host.data(), 0, nullptr, &event));
  CHECK(clFinish(queue));

  cl_command_queue_properties flags = 0;
  std::array<cl_queue_properties, 8> list{};
  size_t size = 0;
  cl_ulong end = 0;
  CHECK(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof flags, &flags, nullptr));
  CHECK(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, sizeof list, list.data(), &size));
  const cl_int cramped = clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, 1, &end, nullptr);
  CHECK(clReleaseCommandQueue(queue));
  const cl_int status =
      clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, nullptr);
  std::printf("flags %lu, list of %zu: %lu %lu %lu, cramped %d, profiling %d\n", flags, size,
              list[0], list[1], list[2], cramped, status);
}

// Prints every value from which a program could notice that the recorder switched profiling on.
void observing() {
  const Device device;
  for (const cl_command_queue_properties flags :
       {0, CL_QUEUE_PROFILING_ENABLE, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE}) {
    const std::array<cl_queue_properties, 3> list = {CL_QUEUE_PROPERTIES, flags, 0};
    print_queue(device, clCreateCommandQueue(device.context, device.id, flags, nullptr));
    print_queue(device, clCreateCommandQueueWithProperties(device.context, device.id, list.data(),
                                                           nullptr));
  }
  print_queue(device,
              clCreateCommandQueueWithProperties(device.context, device.id, nullptr, nullptr));

  cl_platform_id platform = nullptr;
  CHECK(clGetPlatformIDs(1, &platform, nullptr));
  const auto create_by_extension = reinterpret_cast<decltype(&clCreateCommandQueueWithProperties)>(
      clGetExtensionFunctionAddressForPlatform(platform, "clCreateCommandQueueWithPropertiesKHR"));
  if (create_by_extension != nullptr) {
    std::puts("by the extension");
    print_queue(device, create_by_extension(device.context, device.id, nullptr, nullptr));
  }

  cl_event gate = clCreateUserEvent(device.context, nullptr);
  cl_event held = nullptr;
  CHECK(clEnqueueWriteBuffer(device.queue, device.buffer(8), CL_FALSE, 0, 8, host.data(), 1, &gate,
                             &held));
  cl_uint references = 0;
  CHECK(clGetEventInfo(held, CL_EVENT_REFERENCE_COUNT, sizeof references, &references, nullptr));
  std::printf("references %u\n", references);
  CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
  CHECK(clFinish(device.queue));
}

// Prints what each call returns for invalid arguments.
void mistaken() {
  const Device device;
  cl_command_queue queue = device.queue;
  cl_mem buffer = device.buffer(64);
  cl_int status = 0;
  const auto print = [](cl_int result) { std::printf("%d\n", result); };
  print(clEnqueueWriteBuffer(nullptr, buffer, CL_TRUE, 0, 8, host.data(), ALONE));
  print(clEnqueueWriteBuffer(queue, nullptr, CL_TRUE, 0, 8, host.data(), ALONE));
  print(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, SIZE_MAX, nullptr, ALONE));
  print(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 8, host.data(), 2, nullptr, nullptr));
  print(clEnqueueReadBufferRect(queue, buffer, CL_TRUE, nullptr, nullptr, nullptr, 0, 0, 0, 0,
                                host.data(), ALONE));
  print(clEnqueueReadImage(queue, buffer, CL_TRUE, nullptr, nullptr, 0, 0, host.data(), ALONE));
  print(clEnqueueUnmapMemObject(queue, buffer, host.data(), ALONE));
  print(clEnqueueMigrateMemObjects(queue, 1, nullptr, 0, ALONE));
  print(clWaitForEvents(1, nullptr));
  print(clReleaseMemObject(nullptr));
  print(clGetEventProfilingInfo(nullptr, CL_PROFILING_COMMAND_END, 0, nullptr, nullptr));
  REQUIRE(clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 0, 128, ALONE, nullptr) ==
          nullptr);
  clCreateBuffer(device.context, CL_MEM_COPY_HOST_PTR, 8, nullptr, &status);
  print(status);
  clCreateSubBuffer(buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, nullptr, &status);
  print(status);
  clCreateCommandQueue(device.context, nullptr, 0, &status);
  print(status);
}

void waiting() {
  const Device device;
  cl_mem buffer = device.buffer(host.size());
  cl_command_queue other = clCreateCommandQueue(device.context, device.id, 0, nullptr);
  cl_kernel spin = device.kernel(
      "kernel void spin(volatile global int* a) { for (int i = 0; i < 100000000; ++i) *a = *a * 3 "
      "+ i; }",
      "spin", device.buffer(4));
  cl_event spun = nullptr;
  CHECK(clEnqueueTask(device.queue, spin, ALONE));
  CHECK(clEnqueueReadBuffer(device.queue, buffer, CL_TRUE, 0, 1001, host.data(), ALONE));
  CHECK(clEnqueueTask(device.queue, spin, 0, nullptr, &spun));
  CHECK(clEnqueueReadBuffer(other, buffer, CL_TRUE, 0, 1002, host.data(), 1, &spun, nullptr));

  cl_event marked = nullptr;
  CHECK(clEnqueueTask(device.queue, spin, ALONE));
  CHECK(clEnqueueMarker(device.queue, &marked));
  CHECK(clEnqueueReadBuffer(other, buffer, CL_TRUE, 0, 1004, host.data(), 1, &marked, nullptr));

  cl_command_queue unordered = clCreateCommandQueue(
      device.context, device.id, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, nullptr);
  CHECK(clEnqueueTask(unordered, spin, ALONE));
  CHECK(clEnqueueReadBuffer(unordered, buffer, CL_TRUE, 0, 1005, host.data(), ALONE));
  CHECK(clFinish(unordered));

  cl_event gate = clCreateUserEvent(device.context, nullptr);
  const std::jthread opener([gate] {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
  });
  CHECK(clEnqueueReadBuffer(other, buffer, CL_TRUE, 0, 1003, host.data(), 1, &gate, nullptr));
}

// The callback runs inside clReleaseMemObject, and calls the same function and a copy.
void from_callback() {
  static const Device kDevice;
  static std::atomic<bool> has_run = false;
  cl_mem doomed = kDevice.buffer(8);
  const auto callback = [](cl_mem, void* buffer) {
    auto* target = static_cast<cl_mem>(buffer);
    CHECK(clEnqueueWriteBuffer(kDevice.queue, target, CL_TRUE, 0, 1000, host.data(), ALONE));
    CHECK(clReleaseMemObject(target));
    has_run = true;
  };
  CHECK(clSetMemObjectDestructorCallback(doomed, callback, kDevice.buffer(host.size())));
  CHECK(clReleaseMemObject(doomed));
  REQUIRE(has_run);
}

void staged() {
  const Device device;
  cl_mem staging = device.buffer(64, CL_MEM_ALLOC_HOST_PTR);
  CHECK(clEnqueueCopyBuffer(device.queue, staging, device.buffer(64), 0, 0, 64, ALONE));
  CHECK(clFinish(device.queue));
}

void throwing() {
  const Device device;
  const char* source = "kernel void nothing() {}";
  cl_program program = clCreateProgramWithSource(device.context, 1, &source, nullptr, nullptr);
  try {
    clBuildProgram(program, 1, &device.id, "", [](cl_program, void*) { throw 7; }, nullptr);
  } catch (int thrown) {
    std::printf("caught %d\n", thrown);
  }
}

void never_signalled() {
  const Device device;
  cl_event gate = clCreateUserEvent(device.context, nullptr);
  CHECK(clEnqueueWriteBuffer(device.queue, device.buffer(8), CL_FALSE, 0, 8, host.data(), 1, &gate,
                             nullptr));
}

void storm() {
  const Device device;
  cl_mem buffer = device.buffer(64);
  for (int i = 0; i < 5000; ++i) {
    CHECK(clEnqueueWriteBuffer(device.queue, buffer, CL_FALSE, 0, 64, host.data(), ALONE));
  }
  CHECK(clFinish(device.queue));
}

// The device's very first command runs long after its call.
void gated() {
  const Device device;
  cl_event gate = clCreateUserEvent(device.context, nullptr);
  CHECK(clEnqueueWriteBuffer(device.queue, device.buffer(8), CL_FALSE, 0, 8, host.data(), 1, &gate,
                             nullptr));
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
  CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
  CHECK(clFinish(device.queue));
}

// Makes no call after the copies, so only the recorder's own thread can collect their times.
void hanging() {
  const Device device;
  cl_mem buffer = device.buffer(64);
  for (int i = 0; i < 10; ++i) {
    CHECK(clEnqueueWriteBuffer(device.queue, buffer, CL_FALSE, 0, 64, host.data(), ALONE));
  }
  CHECK(clFlush(device.queue));
  std::this_thread::sleep_for(std::chrono::hours(1));
}

// The write waits for an event, so it is certain to be unfinished until that is set.
void freeing(bool is_early) {
  const Device device;
  cl_event gate = clCreateUserEvent(device.context, nullptr);
  auto source = std::make_unique<std::vector<char>>(1000);
  CHECK(clEnqueueWriteBuffer(device.queue, device.buffer(1000), CL_FALSE, 0, 1000, source->data(),
                             1, &gate, nullptr));
  if (is_early) source.reset();
  CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
  CHECK(clFinish(device.queue));
}

void freeing_early() { freeing(true); }
void freeing_in_time() { freeing(false); }

}  // namespace

int main(int argc, char** argv) {
  return run_scenario(
      argc, argv,
      {SCENARIO(freeing_early), SCENARIO(freeing_in_time), SCENARIO(observing), SCENARIO(mistaken),
       SCENARIO(waiting), SCENARIO(from_callback), SCENARIO(never_signalled), SCENARIO(staged),
       SCENARIO(throwing), SCENARIO(storm), SCENARIO(gated), SCENARIO(hanging)});
}
