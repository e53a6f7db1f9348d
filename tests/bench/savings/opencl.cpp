// The OpenCL program of the savings benchmark. tests/support/savings.py describes its command line
// and its output. What a case sets up on the device is left to the exit, as in the CUDA programs.
#include <array>
#include <chrono>
#include <map>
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

// Each round's `digests` are read into ordinary heap memory, which the driver fills through a
// buffer of its own. The fix reads them into a CL_MEM_ALLOC_HOST_PTR buffer that is mapped once.
// https://github.com/hashcat/hashcat/pull/2937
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

constexpr size_t kElements = 40'000;
constexpr size_t kPoints = 125;
constexpr size_t kPaddedPoints = 128;

constexpr const char* kMeshSource = R"(
kernel void weigh(global float* jacobian) {
  const uint point = get_global_id(0) % 128;
  const float weights[] = {0.1f, 0.5444f, 0.7111f, 0.5444f, 0.1f};
  if (point >= 125) return;
  jacobian[get_global_id(0)] *= weights[point % 5] * weights[point / 5 % 5] * weights[point / 25];
})";

// A mesh has 125 points for each element, which are padded to 128 on the device, so `jacobian` is
// written an element at a time. The fix is one rectangular write with the two pitches.
// https://github.com/SPECFEM/specfem3d_globe/pull/715
std::chrono::nanoseconds write_padded_mesh(const Device& device, bool is_fixed) {
  constexpr size_t kRow = kPoints * sizeof(float);
  constexpr size_t kPitch = kPaddedPoints * sizeof(float);
  constexpr size_t kItems = kElements * kPaddedPoints;
  std::vector<float> jacobian(kElements * kPoints);
  for (size_t i = 0; i < jacobian.size(); ++i) jacobian[i] = 1 + static_cast<float>(i) * 0x1p-23F;
  cl_mem d_jacobian = device.buffer(kElements * kPitch);
  cl_kernel weigh = device.kernel(kMeshSource, "weigh", d_jacobian);
  CHECK(clEnqueueNDRangeKernel(device.queue, weigh, 1, nullptr, &kItems, nullptr, ALONE));
  CHECK(clFinish(device.queue));
  const auto start = std::chrono::steady_clock::now();
  if (is_fixed) {
    const std::array<size_t, 3> origin = {0, 0, 0};
    const std::array<size_t, 3> region = {kRow, kElements, 1};
    CHECK(clEnqueueWriteBufferRect(device.queue, d_jacobian, CL_FALSE, origin.data(), origin.data(),
                                   region.data(), kPitch, 0, kRow, 0, jacobian.data(), ALONE));
  } else {
    for (size_t element = 0; element < kElements; ++element) {
      CHECK(clEnqueueWriteBuffer(device.queue, d_jacobian, CL_FALSE, element * kPitch, kRow,
                                 &jacobian[element * kPoints], ALONE));
    }
  }
  CHECK(clEnqueueNDRangeKernel(device.queue, weigh, 1, nullptr, &kItems, nullptr, ALONE));
  CHECK(clFinish(device.queue));
  return std::chrono::steady_clock::now() - start;
}

int usage() {
  std::fputs("usage: savings_opencl CASE slow|fixed|slow,fixed [REPEATS]\n", stderr);
  return 2;
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv, argv + argc);
  const std::map<std::string, decltype(&read_digests)> cases = {{"digests", read_digests},
                                                                {"padded_mesh", write_padded_mesh}};
  if (argc < 3 || !cases.contains(arguments[1])) return usage();
  const Device device;
  for (int repeats = argc > 3 ? std::stoi(arguments[3]) : 1; repeats > 0; --repeats) {
    std::istringstream variants(arguments[2]);
    for (std::string variant; std::getline(variants, variant, ',');) {
      if (variant != "slow" && variant != "fixed") return usage();
      const int64_t time = cases.at(arguments[1])(device, variant == "fixed").count();
      std::printf("%s %" PRId64 "\n", variant.c_str(), time);
    }
  }
  return 0;
}
