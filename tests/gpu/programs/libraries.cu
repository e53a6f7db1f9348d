// Thrust and device globals. `// SIZE: HOST DEVICE` says what each copy must be called.
#include <thrust/device_vector.h>
#include <thrust/host_vector.h>

#include <vector>

namespace tables {
__device__ char lookup[4096];
}
__constant__ char coefficients[2048];

#define SEND(from, bytes) cudaMemcpyToSymbol(tables::lookup, from, bytes, 64)

struct Particles {
  thrust::host_vector<char> mass = thrust::host_vector<char>(1005);
  thrust::device_vector<char> d_mass = thrust::device_vector<char>(1005);

  [[gnu::noinline]] void upload() {
    if (!mass.empty()) d_mass = mass;
  }
};

int main() {
  thrust::host_vector<char> keys(1001);
  thrust::device_vector<char> d_keys = keys;  // 1001: keys d_keys
  std::vector<char> values(1002), sorted(1003);
  thrust::device_vector<char> d_values(1003);
  thrust::copy(values.begin(), values.end(), d_values.begin());    // 1002: values d_values
  thrust::copy(d_values.begin(), d_values.end(), sorted.begin());  // 1003: sorted d_values
  std::vector<char> ranks(1004);
  thrust::device_vector<char> d_ranks(ranks.begin(), ranks.end());  // 1004: ranks d_ranks
  Particles particles;
  particles.upload();  // 1005: particles.mass particles.d_mass
  thrust::device_vector<char> d_sums(1008);
  thrust::host_vector<char> sums = d_sums;  // 1008: sums d_sums
  thrust::device_vector<short> d_flags(4);
  d_flags[2] = 7;  // 2: d_flags d_flags
  thrust::device_vector<int> d_counts(4);
  const int count = 1 + d_counts[3];  // 4: d_counts d_counts

  std::vector<char> taps(1006), entries(1007);
  cudaMemcpyToSymbol(coefficients, taps.data(), 1006);  // 1006: taps coefficients
  SEND(entries.data(), 1007);                           // 1007: entries tables::lookup
  return cudaDeviceSynchronize() + count - 1;
}
