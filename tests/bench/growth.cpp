// Programs that each have N of one thing, for growth.py. The arguments are the shape and N.

#include <nvtx3/nvToolsExt.h>
#include <xfertrace.h>

#include <csignal>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#include "../programs/opencl_device.h"
#include "../programs/scenario.h"

namespace {

constexpr size_t kSmall = 64;
constexpr size_t kLarge = 64 << 10;
// PoCL slows down when many commands are pending.
constexpr long kMostPending = 256;

long count;
const Device* device;
cl_mem d_field;
std::array<char, 32 * kLarge> field;

[[gnu::noinline]] void upload(size_t bytes, size_t offset = 0,
                              cl_command_queue queue = device->queue) {
  static long uploads;
  CHECK(clEnqueueWriteBuffer(queue, d_field, CL_FALSE, offset, bytes, &field[offset], ALONE));
  if (++uploads % kMostPending == 0) CHECK(clFinish(queue));
}

void download(size_t bytes, size_t offset) {
  CHECK(clEnqueueReadBuffer(device->queue, d_field, CL_TRUE, offset, bytes, &field[offset], ALONE));
}

void launch(cl_command_queue queue = device->queue) {
  static cl_kernel step =
      device->kernel("kernel void step_one(global char* x) { x[0] += 1; }", "step_one", d_field);
  const size_t items = 1;
  CHECK(clEnqueueNDRangeKernel(queue, step, 1, nullptr, &items, &items, ALONE));
}

cl_command_queue new_queue() {
  cl_command_queue queue =
      clCreateCommandQueueWithProperties(device->context, device->id, nullptr, nullptr);
  REQUIRE(queue != nullptr);
  return queue;
}

void small() {
  for (long i = 0; i < count; ++i) upload(kSmall, i % 1000 * kSmall);
}

// The first copy meets page faults, and the others do not.
void large() {
  for (long i = 0; i < count; ++i) {
    CHECK(clEnqueueWriteBuffer(device->queue, d_field, CL_TRUE, 0, kLarge, field.data(), ALONE));
  }
}

void sizes() {
  for (long i = 0; i < count; ++i) upload(kLarge + i);
}

void queues() {
  for (long i = 0; i < count; ++i) {
    cl_command_queue queue = new_queue();
    upload(kSmall, 0, queue);
    CHECK(clFinish(queue));
    CHECK(clReleaseCommandQueue(queue));
  }
}

void threads() {
  for (long i = 0; i < count; ++i) std::thread([] { upload(kSmall); }).join();
}

void ranges() {
  for (long i = 0; i < count; ++i) {
    nvtxRangePushA(("step " + std::to_string(i)).c_str());
    upload(kSmall);
    nvtxRangePop();
  }
}

// All are open at once, and none lies within another.
void overlaps() {
  std::vector<nvtxRangeId_t> open;
  for (long i = 0; i < count; ++i) {
    open.push_back(nvtxRangeStartA("request"));
    upload(kSmall);
  }
  for (const nvtxRangeId_t range : open) nvtxRangeEnd(range);
}

void labels() {
  for (long i = 0; i < count; ++i) {
    xfertrace_label(field.data(), kSmall, ("frame " + std::to_string(i)).c_str());
    upload(kSmall);
  }
}

// Each leaf of the tree is reached by a stack of its own.
[[gnu::noinline]] void visit(long leaves, void (*leaf)()) {
  // A read after the calls keeps the compiler from making a loop or a jump of them.
  const volatile long half = leaves / 2;
  if (half == 0) {
    leaf();
  } else {
    visit(half, leaf);
    visit(leaves - half, leaf);
  }
  REQUIRE(half < leaves);
}

void stacks() {
  visit(count, [] { upload(kSmall); });
}

void namesakes() {
  visit(count, [] {
    static std::vector<std::vector<char>> tiles;
    const char* tile = tiles.emplace_back(kSmall).data();
    cl_mem d_tile = device->buffer(kSmall);
    CHECK(clEnqueueWriteBuffer(device->queue, d_tile, CL_TRUE, 0, kSmall, tile, ALONE));
  });
}

void allocations() {
  for (long i = 0; i < count; ++i) {
    d_field = device->buffer(kSmall + (i % 1000));
    upload(kSmall);
    CHECK(clReleaseMemObject(d_field));
  }
}

void pinning() {
  for (long i = 0; i < count; ++i) {
    cl_mem staging = device->buffer(kLarge, CL_MEM_ALLOC_HOST_PTR);
    void* mapped = clEnqueueMapBuffer(device->queue, staging, CL_TRUE, CL_MAP_WRITE, 0, kLarge,
                                      ALONE, nullptr);
    CHECK(clEnqueueWriteBuffer(device->queue, d_field, CL_TRUE, 0, kLarge, mapped, ALONE));
    CHECK(clEnqueueUnmapMemObject(device->queue, staging, mapped, ALONE));
    CHECK(clReleaseMemObject(staging));
  }
}

void steps() {
  for (long i = 0; i < count; ++i) {
    upload(kLarge);
    launch();
    download(kLarge, kLarge);
  }
}

void rectangles() {
  const std::array<size_t, 3> origin{};
  for (long i = 0; i < count; ++i) {
    const std::array<size_t, 3> region{8, static_cast<size_t>(2 + (i % 500)), 1};
    CHECK(clEnqueueWriteBufferRect(device->queue, d_field, i % kMostPending == 0, origin.data(),
                                   origin.data(), region.data(), 1024, 0, 2048, 0, field.data(),
                                   ALONE));
  }
}

// The post-mortem has N live buffers and events, and N launches to suspect.
void death() {
  for (long i = 0; i < count; ++i) {
    cl_event done = nullptr;
    CHECK(clEnqueueWriteBuffer(device->queue, device->buffer(kSmall), i % kMostPending == 0, 0,
                               kSmall, field.data(), 0, nullptr, &done));
    launch();
  }
  std::raise(SIGKILL);
}

// The post-mortem must tell which of N queues' launches a wait has cleared.
void dead_queues() {
  for (long i = 0; i < count; ++i) {
    cl_command_queue queue = new_queue();
    upload(kSmall, 0, queue);
    launch(queue);
    CHECK(clFinish(queue));
    CHECK(clReleaseCommandQueue(queue));
  }
  std::raise(SIGKILL);
}

void failures() {
  for (long i = 0; i < count; ++i) {
    REQUIRE(clEnqueueWriteBuffer(device->queue, d_field, CL_TRUE, field.size() + i, kSmall,
                                 field.data(), ALONE) == CL_INVALID_VALUE);
    upload(kSmall);
  }
}

}  // namespace

int main(int argc, char** argv) {
  REQUIRE(argc == 3);
  count = std::strtol(argv[2], nullptr, 10);
  REQUIRE(count > 0 && kLarge + count <= field.size());
  static const Device first;
  device = &first;
  d_field = first.buffer(field.size());
  const int status = run_scenario(
      argc, argv,
      {SCENARIO(small), SCENARIO(large), SCENARIO(sizes), SCENARIO(queues), SCENARIO(threads),
       SCENARIO(ranges), SCENARIO(overlaps), SCENARIO(labels), SCENARIO(stacks),
       SCENARIO(namesakes), SCENARIO(allocations), SCENARIO(pinning), SCENARIO(steps),
       SCENARIO(rectangles), SCENARIO(death), SCENARIO(dead_queues), SCENARIO(failures)});
  CHECK(clFinish(first.queue));
  return status;
}
