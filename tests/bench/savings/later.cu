// Causes from public reports of slow CUDA programs, staged without sight of the findings' code.
#include <algorithm>
#include <numeric>
#include <vector>

#include "timing.h"

namespace {

constexpr int kThreads = 256;

// Writes numbers from 0 to 1, which no earlier call has written in that order.
float* randomised(float* values, size_t count) {
  static uint64_t state = 1;
  for (size_t i = 0; i < count; ++i) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    values[i] = static_cast<int>(state >> 40U) * 0x1p-24F;
  }
  return values;
}

// Every thread of the block must call this, and only once in a kernel.
__device__ void add_up(float value, float* total) {
  __shared__ float warps[kThreads / 32];
  for (int reach = 16; reach > 0; reach /= 2) value += __shfl_down_sync(~0U, value, reach);
  if (threadIdx.x % 32 == 0) warps[threadIdx.x / 32] = value;
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (int warp = 1; warp < kThreads / 32; ++warp) value += warps[warp];
  atomicAdd(total, value);
}

__global__ void dot(const float* left, const float* right, size_t count, float* total) {
  float sum = 0;
  for (size_t i = blockIdx.x * kThreads + threadIdx.x; i < count; i += gridDim.x * kThreads) {
    sum += left[i] * right[i];
  }
  add_up(sum, total);
}

// A request's cache is brought back with a copy for each 4 KiB block of each layer's keys and
// values, though its blocks are consecutive on both sides. The fix merges consecutive blocks.
// https://github.com/taco-project/FlexKV/pull/193
void kv_blocks(bool is_fixed) {
  constexpr int kPlanes = 2 * 32;
  constexpr int kRequests = 24;
  constexpr int kBlocks = 64;
  constexpr size_t kBlockSize = 1024;
  constexpr size_t kHostPlane = kRequests * kBlocks * kBlockSize;
  constexpr size_t kDevicePlane = kBlocks * kBlockSize;
  static float* const host_cache =
      randomised(pinned<float>(kPlanes * kHostPlane), kPlanes * kHostPlane);
  float* d_cache = on_device<float>(kPlanes * kDevicePlane);
  float* d_scores = on_device<float>(kRequests);
  cudaMemset(d_scores, 0, kRequests * sizeof(float));
  std::vector<int> host_blocks(kBlocks);
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  load(dot);
  start_clock();
  for (int request = 0; request < kRequests; ++request) {
    std::iota(host_blocks.begin(), host_blocks.end(), request * 7 % kRequests * kBlocks);
    for (int plane = 0; plane < kPlanes; ++plane) {
      for (int block = 0; block < kBlocks;) {
        int end = block + 1;
        while (is_fixed && end < kBlocks && host_blocks[end] == host_blocks[end - 1] + 1) ++end;
        cudaMemcpyAsync(d_cache + plane * kDevicePlane + block * kBlockSize,
                        host_cache + plane * kHostPlane + host_blocks[block] * kBlockSize,
                        (end - block) * kBlockSize * sizeof(float), kUp, stream);
        block = end;
      }
    }
    constexpr size_t kHalf = kPlanes / 2 * kDevicePlane;
    dot<<<512, kThreads, 0, stream>>>(d_cache, d_cache + kHalf, kHalf, d_scores + request);
    cudaStreamSynchronize(stream);
  }
}

constexpr int kDimensions = 128;
constexpr int kCentres = 2048;

__global__ void nearest_centre(const float* vectors, const float* centres, int* labels) {
  const size_t row = blockIdx.x * blockDim.x + threadIdx.x;
  float own[kDimensions];
#pragma unroll
  for (int i = 0; i < kDimensions; ++i) own[i] = vectors[row * kDimensions + i];
  float least = INFINITY;
  int label = 0;
  for (int centre = 0; centre < kCentres; ++centre) {
    const auto* quads = reinterpret_cast<const float4*>(centres + centre * kDimensions);
    float distance = 0;
#pragma unroll
    for (int i = 0; i < kDimensions; i += 4) {
      const float4 quad = quads[i / 4];
      const float gaps[] = {own[i] - quad.x, own[i + 1] - quad.y, own[i + 2] - quad.z,
                            own[i + 3] - quad.w};
      for (const float gap : gaps) distance += gap * gap;
    }
    if (distance < least) {
      least = distance;
      label = centre;
    }
  }
  labels[row] = label;
}

// An index is built in one pass over a pageable `dataset`, and each batch's upload and kernel take
// turns. The fix launches the kernel, and then sends the next batch to a second buffer on a second
// stream. It pins nothing.
// https://github.com/NVIDIA/cuvs/pull/230
void index_build(bool is_fixed) {
  constexpr int kBatches = 64;
  constexpr size_t kRows = 65'536;
  constexpr size_t kBatchSize = kRows * kDimensions;
  constexpr size_t kBatchBytes = kBatchSize * sizeof(float);
  static float* const dataset = randomised(new float[kBatches * kBatchSize], kBatches* kBatchSize);
  std::vector<float> centres(kCentres * kDimensions);
  randomised(centres.data(), centres.size());
  float* d_centres = on_device<float>(centres.size());
  cudaMemcpy(d_centres, centres.data(), centres.size() * sizeof(float), kUp);
  float* d_batch = on_device<float>(kBatchSize);
  int* d_labels = on_device<int>(kBatches * kRows);
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  load(nearest_centre);
  start_clock();
  float* d_next = nullptr;
  cudaStream_t prefetch = nullptr;
  if (is_fixed) {
    d_next = on_device<float>(kBatchSize);
    cudaStreamCreate(&prefetch);
  }
  for (int batch = 0; batch < kBatches; ++batch) {
    if (!is_fixed || batch == 0) {
      cudaMemcpyAsync(d_batch, dataset + batch * kBatchSize, kBatchBytes, kUp, stream);
    }
    nearest_centre<<<kRows / 128, 128, 0, stream>>>(d_batch, d_centres, d_labels + batch * kRows);
    if (is_fixed && batch + 1 < kBatches) {
      cudaMemcpyAsync(d_next, dataset + (batch + 1) * kBatchSize, kBatchBytes, kUp, prefetch);
      cudaStreamSynchronize(prefetch);
      std::swap(d_batch, d_next);
    }
    cudaStreamSynchronize(stream);
  }
}

constexpr int kSide = 512;
constexpr int kCells = kSide * kSide;

struct Vectors {
  float* solution;
  float* residual;
  float* direction;
  float* product;
};

// A ratio that the kernel works out for itself, from two numbers on the device.
struct Quotient {
  const float* above;
  const float* below;
  __device__ operator float() const { return *above / *below; }
};

__global__ void begin_solve(Vectors vectors, int solve, float* norm) {
  const int i = blockIdx.x * kThreads + threadIdx.x;
  const float force = sinf(0.001F * (solve + 1) * (i % 1013));
  vectors.solution[i] = 0;
  vectors.residual[i] = vectors.direction[i] = force;
  add_up(force * force, norm);
}

__global__ void laplacian(Vectors vectors) {
  const int i = blockIdx.x * kThreads + threadIdx.x;
  const float* cell = vectors.direction + i;
  float sum = 4 * *cell;
  if (i % kSide > 0) sum -= cell[-1];
  if (i % kSide < kSide - 1) sum -= cell[1];
  if (i >= kSide) sum -= cell[-kSide];
  if (i < kCells - kSide) sum -= cell[kSide];
  vectors.product[i] = sum;
}

template <typename Ratio>
__global__ void descend(Vectors vectors, Ratio alpha) {
  const int i = blockIdx.x * kThreads + threadIdx.x;
  const float step = alpha;
  vectors.solution[i] += step * vectors.direction[i];
  vectors.residual[i] -= step * vectors.product[i];
}

template <typename Ratio>
__global__ void turn(Vectors vectors, Ratio beta) {
  const int i = blockIdx.x * kThreads + threadIdx.x;
  vectors.direction[i] = vectors.residual[i] + beta * vectors.direction[i];
}

// Conjugate gradients bring both dot products of each iteration down, only to divide them and pass
// the ratio to the next kernel. The fix has the kernels divide, and reads the norm now and then.
// https://github.com/spiriMirror/libuipc/pull/358
void gradients(bool is_fixed) {
  constexpr int kIterations = 100;
  constexpr int kGrid = kCells / kThreads;
  constexpr float kTolerance = 1e-12F;
  const Vectors vectors = {on_device<float>(kCells), on_device<float>(kCells),
                           on_device<float>(kCells), on_device<float>(kCells)};
  float* d_norms = on_device<float>(kIterations + 1);
  float* d_curvatures = on_device<float>(kIterations);
  load(begin_solve);
  load(laplacian);
  load(dot);
  load(descend<float>);
  load(descend<Quotient>);
  load(turn<float>);
  load(turn<Quotient>);
  start_clock();
  for (int solve = 0; solve < 70; ++solve) {
    cudaMemsetAsync(d_norms, 0, (kIterations + 1) * sizeof(float));
    cudaMemsetAsync(d_curvatures, 0, kIterations * sizeof(float));
    begin_solve<<<kGrid, kThreads>>>(vectors, solve, d_norms);
    float norm = 0;
    cudaMemcpy(&norm, d_norms, sizeof norm, kDown);
    for (int i = 0; i < kIterations && norm > kTolerance; ++i) {
      laplacian<<<kGrid, kThreads>>>(vectors);
      dot<<<256, kThreads>>>(vectors.direction, vectors.product, kCells, d_curvatures + i);
      if (is_fixed) {
        descend<<<kGrid, kThreads>>>(vectors, Quotient{d_norms + i, d_curvatures + i});
      } else {
        float curvature = 0;
        cudaMemcpy(&curvature, d_curvatures + i, sizeof curvature, kDown);
        descend<<<kGrid, kThreads>>>(vectors, norm / curvature);
      }
      dot<<<256, kThreads>>>(vectors.residual, vectors.residual, kCells, d_norms + i + 1);
      if (is_fixed) {
        turn<<<kGrid, kThreads>>>(vectors, Quotient{d_norms + i + 1, d_norms + i});
        if (i % 25 == 24) cudaMemcpy(&norm, d_norms + i + 1, sizeof norm, kDown);
      } else {
        const float old_norm = norm;
        cudaMemcpy(&norm, d_norms + i + 1, sizeof norm, kDown);
        turn<<<kGrid, kThreads>>>(vectors, norm / old_norm);
      }
    }
  }
}

// A server pins a buffer of just the right size for each message that it receives, and frees it
// after the upload. The messages are small. The fix keeps the buffer, and replaces it only to grow.
// https://github.com/lupinemachines/lupine/pull/208
void messages(bool is_fixed) {
  constexpr int kMessages = 400;
  constexpr size_t kUnit = 1024;
  constexpr size_t kMostUnits = 32;
  float* d_payload = on_device<float>(kMostUnits * kUnit);
  float* d_energies = on_device<float>(kMessages);
  cudaMemset(d_energies, 0, kMessages * sizeof(float));
  float* payload = nullptr;
  size_t capacity = 0;
  load(dot);
  start_clock();
  for (int message = 0; message < kMessages; ++message) {
    const size_t count = ((message * 13 + 20) % kMostUnits + 1) * kUnit;
    if (count > capacity) {
      if (capacity > 0) cudaFreeHost(payload);
      cudaMallocHost(&payload, count * sizeof(float));
      capacity = count;
    }
    // Stands for the read from the connection.
    randomised(payload, count);
    cudaMemcpy(d_payload, payload, count * sizeof(float), kUp);
    if (!is_fixed) {
      cudaFreeHost(payload);
      capacity = 0;
    }
    dot<<<16, kThreads>>>(d_payload, d_payload, count, d_energies + message);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const Cases cases = {{"kv_blocks", kv_blocks},
                       {"index_build", index_build},
                       {"gradients", gradients},
                       {"messages", messages}};
  return run_case(cases, argc, argv);
}
