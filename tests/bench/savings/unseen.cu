// Held-out causes from public reports of slow CUDA programs, staged without sight of the findings.
#include <array>
#include <cstring>
#include <vector>

#include "timing.h"

namespace {

constexpr int kThreads = 256;

__host__ __device__ uint32_t scrambled(uint32_t word) {
  word = (word ^ (word >> 16U)) * 0x7feb352dU;
  word = (word ^ (word >> 15U)) * 0x846ca68bU;
  return word ^ (word >> 16U);
}

// Writes words that all differ.
uint32_t* filled(uint32_t* words, size_t count) {
  for (size_t i = 0; i < count; ++i) words[i] = scrambled(static_cast<uint32_t>(i));
  return words;
}

// `seen` has a bit for each of 2^31 keys.
__global__ void count_distinct(const uint32_t* keys, uint32_t* seen, uint32_t* distinct) {
  const uint32_t key = keys[blockIdx.x * kThreads + threadIdx.x] >> 1U;
  const uint32_t bit = 1U << (key % 32);
  const int firsts = __syncthreads_count((atomicOr(seen + key / 32, bit) & bit) == 0);
  if (threadIdx.x == 0) atomicAdd(distinct, firsts);
}

// Each query takes its buffers from the stream-ordered pool. By default the pool gives all its free
// memory back at each synchronisation, so every query maps it anew. The fix raises the pool's
// release threshold, and changes nothing in the loop.
// https://github.com/NVIDIA/cuda-python/issues/771
// https://github.com/rapidsai/rmm/issues/2510
void pool_threshold(bool is_fixed) {
  constexpr size_t kQueries = 100;
  constexpr size_t kRows = size_t{1} << 21U;
  constexpr size_t kSeenBytes = 256 * kMebibyte;
  static uint32_t* const keys = filled(pinned<uint32_t>(kQueries * kRows), kQueries * kRows);
  uint32_t* distinct = pinned<uint32_t>(kQueries);
  uint32_t* d_distinct = on_device<uint32_t>(kQueries);
  cudaMemset(d_distinct, 0, kQueries * sizeof(uint32_t));
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  cudaMemPool_t pool;
  cudaDeviceGetDefaultMemPool(&pool, 0);
  uint64_t threshold = is_fixed ? UINT64_MAX : 0;
  cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold);
  // The pool's first use sets it up. The trim lets every repeat start with it empty.
  void* first = nullptr;
  cudaMallocAsync(&first, 1, stream);
  cudaFreeAsync(first, stream);
  cudaStreamSynchronize(stream);
  cudaMemPoolTrimTo(pool, 0);
  load(count_distinct);
  start_clock();
  for (size_t query = 0; query < kQueries; ++query) {
    uint32_t* d_keys = nullptr;
    uint32_t* d_seen = nullptr;
    cudaMallocAsync(&d_keys, kRows * sizeof(uint32_t), stream);
    cudaMallocAsync(&d_seen, kSeenBytes, stream);
    cudaMemcpyAsync(d_keys, keys + query * kRows, kRows * sizeof(uint32_t), kUp, stream);
    cudaMemsetAsync(d_seen, 0, kSeenBytes, stream);
    count_distinct<<<kRows / kThreads, kThreads, 0, stream>>>(d_keys, d_seen, d_distinct + query);
    cudaMemcpyAsync(distinct + query, d_distinct + query, sizeof(uint32_t), kDown, stream);
    cudaFreeAsync(d_seen, stream);
    cudaFreeAsync(d_keys, stream);
    cudaStreamSynchronize(stream);
  }
}

__global__ void encode(uint32_t* encoded, uint32_t first_row) {
  const uint32_t i = blockIdx.x * kThreads + threadIdx.x;
  encoded[i] = scrambled(first_row + i + 1) - scrambled(first_row + i);
}

// A writer's sink, a file in memory, takes only host data. So each stripe comes down into
// `encoded`, and the host copies it again to append it. The fix downloads to the end of the sink
// itself. https://github.com/NVIDIA/cudf/pull/20602
void memory_sink(bool is_fixed) {
  constexpr uint32_t kFiles = 10;
  constexpr uint32_t kStripes = 16;
  constexpr uint32_t kRows = 1U << 22U;
  constexpr size_t kStripeBytes = kRows * sizeof(uint32_t);
  static std::vector<uint32_t> sink(kStripes * kRows, 1);
  static std::vector<uint32_t> encoded(kRows, 1);
  uint32_t* d_encoded = on_device<uint32_t>(kRows);
  load(encode);
  start_clock();
  for (uint32_t file = 0; file < kFiles; ++file) {
    for (uint32_t stripe = 0; stripe < kStripes; ++stripe) {
      encode<<<kRows / kThreads, kThreads>>>(d_encoded, (file * kStripes + stripe) * kRows);
      if (is_fixed) {
        cudaMemcpy(sink.data() + stripe * kRows, d_encoded, kStripeBytes, kDown);
      } else {
        cudaMemcpy(encoded.data(), d_encoded, kStripeBytes, kDown);
        std::memcpy(sink.data() + stripe * kRows, encoded.data(), kStripeBytes);
      }
    }
  }
}

// A loader sends a checkpoint through a ring of four pinned slots of 128 MiB. Pinning and unpinning
// so large a ring costs more than the uploads that it overlaps. The fix makes the slots small.
// https://github.com/kekzl/imp/issues/1653
void upload_ring(bool is_fixed) {
  constexpr size_t kSlots = 4;
  constexpr size_t kWords = 1024 * kMebibyte / sizeof(uint32_t);
  const size_t slot_bytes = (is_fixed ? 4 : 128) * kMebibyte;
  const size_t slot_words = slot_bytes / sizeof(uint32_t);
  static const uint32_t* const checkpoint = filled(new uint32_t[kWords], kWords);
  uint32_t* d_weights = on_device<uint32_t>(kWords);
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  std::array<cudaEvent_t, kSlots> sent;
  for (cudaEvent_t& event : sent) cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
  start_clock();
  uint32_t* ring = nullptr;
  cudaMallocHost(&ring, kSlots * slot_bytes);
  for (size_t done = 0; done < kWords; done += slot_words) {
    const size_t slot = done / slot_words % kSlots;
    cudaEventSynchronize(sent[slot]);
    std::memcpy(ring + slot * slot_words, checkpoint + done, slot_bytes);
    cudaMemcpyAsync(d_weights + done, ring + slot * slot_words, slot_bytes, kUp, stream);
    cudaEventRecord(sent[slot], stream);
  }
  cudaStreamSynchronize(stream);
  cudaFreeHost(ring);
}

}  // namespace

int main(int argc, char** argv) {
  const Cases cases = {{"pool_threshold", pool_threshold},
                       {"memory_sink", memory_sink},
                       {"upload_ring", upload_ring}};
  return run_case(cases, argc, argv);
}
