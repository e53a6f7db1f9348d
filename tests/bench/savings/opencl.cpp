// The OpenCL program of the savings benchmark. tests/support/savings.py describes its command line
// and its output.
//
// Each round's `digests` are read into ordinary heap memory, which the driver fills through a
// buffer of its own. The fix reads them into a CL_MEM_ALLOC_HOST_PTR buffer that is mapped once.
// https://github.com/hashcat/hashcat/pull/2937
#include <chrono>
#include <sstream>
#include <string>
#include <vector>

#include "../../programs/opencl_device.h"

namespace {

constexpr size_t kCandidates = size_t{1} << 21U;
constexpr size_t kBytes = kCandidates * sizeof(cl_uint4);
constexpr cl_uint kRounds = 100;

constexpr const char* kSource = R"(
kernel void hash(global uint4* digests, uint batch) {
  uint4 state = (uint4)((uint)get_global_id(0), batch, 0x243f6a88u, 0x85a308d3u);
  for (uint i = 0; i < 256; ++i) {
    state.x += state.y + i;
    state.w = rotate(state.w ^ state.x, 16u);
    state.z += state.w;
    state.y = rotate(state.y ^ state.z, 7u);
  }
  digests[get_global_id(0)] = state;
})";

void launch(const Device& device, cl_kernel hash, cl_uint round) {
  CHECK(clSetKernelArg(hash, 1, sizeof round, &round));
  CHECK(clEnqueueNDRangeKernel(device.queue, hash, 1, nullptr, &kCandidates, nullptr, ALONE));
}

// What it sets up on the device is left to the exit, as in the CUDA programs.
std::chrono::nanoseconds read_digests(const Device& device, bool is_fixed) {
  cl_mem d_digests = device.buffer(kBytes, CL_MEM_WRITE_ONLY);
  cl_kernel hash = device.kernel(kSource, "hash", d_digests);
  std::vector<cl_uint4> heap(is_fixed ? 0 : kCandidates);
  cl_uint4* digests = heap.data();
  launch(device, hash, kRounds);
  CHECK(clFinish(device.queue));
  const auto start = std::chrono::steady_clock::now();
  if (is_fixed) {
    cl_mem pinned = device.buffer(kBytes, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR);
    digests = static_cast<cl_uint4*>(clEnqueueMapBuffer(
        device.queue, pinned, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, kBytes, ALONE, nullptr));
    REQUIRE(digests != nullptr);
  }
  cl_uint last = 0;
  for (cl_uint round = 0; round < kRounds; ++round) {
    launch(device, hash, round);
    CHECK(clEnqueueReadBuffer(device.queue, d_digests, CL_TRUE, 0, kBytes, digests, ALONE));
    REQUIRE(digests[kCandidates - 1].s[0] != last);
    last = digests[kCandidates - 1].s[0];
  }
  return std::chrono::steady_clock::now() - start;
}

int usage() {
  std::fputs("usage: savings_opencl digests slow|fixed|slow,fixed [REPEATS]\n", stderr);
  return 2;
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  if (argc < 3 || arguments[1] != "digests") return usage();
  const Device device;
  for (int repeats = argc > 3 ? std::stoi(arguments[3]) : 1; repeats > 0; --repeats) {
    std::istringstream variants(arguments[2]);
    for (std::string variant; std::getline(variants, variant, ',');) {
      if (variant != "slow" && variant != "fixed") return usage();
      const int64_t time = read_digests(device, variant == "fixed").count();
      std::printf("%s %" PRId64 "\n", variant.c_str(), time);
    }
  }
  return 0;
}
