// Copies through a pinned buffer. `// BYTES: NAME STAGING` says what each row must be.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

constexpr size_t kKiB = 1024;
cl_command_queue queue;
cl_mem device;
char* bounce;

[[gnu::noinline]] void upload_bounce(size_t bytes) {
  clEnqueueWriteBuffer(queue, device, CL_TRUE, 0, bytes, bounce, 0, nullptr, nullptr);
}

[[gnu::noinline]] void send(const char* host, size_t bytes, size_t piece) {
  for (size_t at = 0; at < bytes; at += piece) {
    memcpy(bounce, host + at, piece);
    clEnqueueWriteBuffer(queue, device, CL_TRUE, at, piece, bounce, 0, nullptr, nullptr);
  }
}

[[gnu::noinline]] void fetch(char* host, size_t bytes) {
  clEnqueueReadBuffer(queue, device, CL_TRUE, 0, bytes, bounce, 0, nullptr, nullptr);
  std::copy_n(bounce, bytes, host);
  usleep(1);
}

char* pinned(cl_context context, size_t bytes) {
  cl_mem buffer = clCreateBuffer(context, CL_MEM_ALLOC_HOST_PTR, bytes, nullptr, nullptr);
  return static_cast<char*>(clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE,
                                               0, bytes, 0, nullptr, nullptr, nullptr));
}

int main() {
  cl_platform_id platform;
  cl_device_id id;
  clGetPlatformIDs(1, &platform, nullptr);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &id, nullptr);
  cl_context context = clCreateContext(nullptr, 1, &id, nullptr, nullptr, nullptr);
  queue = clCreateCommandQueue(context, id, 0, nullptr);
  device = clCreateBuffer(context, 0, 4096 * kKiB, nullptr, nullptr);
  bounce = pinned(context, 1024 * kKiB);

  char* volume = pinned(context, 1024 * kKiB);
  char* field = static_cast<char*>(calloc(4096, kKiB));
  std::vector<char> result(1024 * kKiB);
  for (int step = 0; step < 3; ++step) {
    send(volume, 400 * kKiB, 100 * kKiB);  // 102400: volume bounced
    send(field, 202 * kKiB, 101 * kKiB);   // 103424: field bounced
    fetch(result.data(), 102 * kKiB);      // 104448: result bounced
  }

  char* grid = static_cast<char*>(calloc(4096, kKiB));
#pragma GCC unroll 1
  for (size_t row = 0; row < 3; ++row) {
    memcpy(bounce + row * 103 * kKiB, grid + row * 512 * kKiB, 103 * kKiB);
  }
  upload_bounce(309 * kKiB);  // 316416: grid packed

  // One host copy serves two uploads.
  char* frames = static_cast<char*>(calloc(208, kKiB));
  memcpy(bounce, frames, 208 * kKiB);  // 106496: frames bounced
  for (size_t at = 0; at < 208 * kKiB; at += 104 * kKiB) {
    clEnqueueWriteBuffer(queue, device, CL_TRUE, at, 104 * kKiB, bounce + at, 0, nullptr, nullptr);
  }
  free(frames);

  FILE* file = tmpfile();
  if (fwrite(field, kKiB, 105, file) != 105) return 1;
  rewind(file);
  if (fread(bounce, kKiB, 105, file) != 105) return 1;
  upload_bounce(105 * kKiB);  // 107520: bounce bounced

  // Two arrays that one loop gathers are not one array with gaps.
  char* both = pinned(context, 220 * kKiB);  // 225280: both bounced
  char* volatile halves[] = {field, grid};
#pragma GCC unroll 1
  for (size_t half = 0; half < 2; ++half)
    memcpy(both + half * 110 * kKiB, halves[half], 110 * kKiB);
  clEnqueueWriteBuffer(queue, device, CL_TRUE, 0, 220 * kKiB, both, 0, nullptr, nullptr);

  char* image = static_cast<char*>(calloc(111, kKiB));  // 113664: image bounced
  clEnqueueReadBuffer(queue, device, CL_FALSE, 0, 111 * kKiB, bounce, 0, nullptr, nullptr);
  clFinish(queue);
  memcpy(image, bounce, 111 * kKiB);
  if (fwrite(image, kKiB, 111, file) != 111) return 1;

  // None of these is staging: the array is computed on, only a part of it is replaced, or another
  // thread fills it.
  char* sums = pinned(context, 112 * kKiB);  // 114688: sums None
  clEnqueueReadBuffer(queue, device, CL_TRUE, 0, 112 * kKiB, sums, 0, nullptr, nullptr);
  for (size_t at = 0; at < 112 * kKiB; ++at) ++sums[at];
  memcpy(field, sums, 112 * kKiB);
  char* state = pinned(context, 106 * kKiB);  // 108544: state None
  memcpy(state, field, 106 * kKiB);
  for (size_t at = 0; at < 106 * kKiB; ++at) ++state[at];
  clEnqueueWriteBuffer(queue, device, CL_TRUE, 0, 106 * kKiB, state, 0, nullptr, nullptr);
  char* table = pinned(context, 507 * kKiB);  // 519168: table None
  memcpy(table, field, 100 * kKiB);
  clEnqueueWriteBuffer(queue, device, CL_TRUE, 0, 507 * kKiB, table, 0, nullptr, nullptr);
  char* slot = pinned(context, 108 * kKiB);  // 110592: slot None
  std::thread([=] { memcpy(slot, field, 108 * kKiB); }).join();
  clEnqueueWriteBuffer(queue, device, CL_TRUE, 0, 108 * kKiB, slot, 0, nullptr, nullptr);
  free(grid);
  return 0;
}
