// Causes from public reports of slow CUDA programs, each with its fix.
#include <thrust/copy.h>
#include <thrust/device_vector.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "timing.h"

namespace {

constexpr int kLanes = 4;

// `counts` is pageable, so each asynchronous download blocks until its stream's kernel has ended,
// and the streams run one after another. The fix pins it.
void false_async(bool is_fixed) {
  cudaStream_t lanes[kLanes];
  for (cudaStream_t& lane : lanes) cudaStreamCreateWithFlags(&lane, cudaStreamNonBlocking);
  long* d_counts = on_device<long>(kLanes);
  start_clock();
  long* counts = is_fixed ? pinned<long>(kLanes) : new long[kLanes]();
  for (int round = 0; round < 80; ++round) {
    for (int i = 0; i < kLanes; ++i) {
      compute<<<8, 32, 0, lanes[i]>>>(1000);
      cudaMemcpyAsync(counts + i, d_counts + i, sizeof(long), kDown, lanes[i]);
    }
    for (cudaStream_t lane : lanes) cudaStreamSynchronize(lane);
  }
}

// The upload of `seeds` names no stream. On the legacy default stream it waits for every blocking
// stream, and they all wait for it. The fix gives it the stream of its kernel.
void legacy_stream(bool is_fixed) {
  cudaStream_t lanes[kLanes];
  for (cudaStream_t& lane : lanes) cudaStreamCreate(&lane);
  long* seeds = pinned<long>(kLanes);
  long* d_seeds = on_device<long>(kLanes);
  start_clock();
  for (int round = 0; round < 80; ++round) {
    for (int i = 0; i < kLanes; ++i) {
      seeds[i] = round * kLanes + i + 1;
      if (is_fixed) {
        cudaMemcpyAsync(d_seeds + i, seeds + i, sizeof(long), kUp, lanes[i]);
      } else {
        cudaMemcpyAsync(d_seeds + i, seeds + i, sizeof(long), kUp);
      }
      compute<<<8, 32, 0, lanes[i]>>>(1000);
    }
    for (cudaStream_t lane : lanes) cudaStreamSynchronize(lane);
  }
}

// `offsets` has a stream of high priority, but queues behind `stash` on the one upload engine. The
// fix sends `stash` in pieces. The empty kernel after each makes the engine yield.
void engine(bool is_fixed) {
  constexpr size_t kStashBytes = 512 * kMebibyte;
  constexpr size_t kLayerBytes = 32 << 10;
  constexpr size_t kOffsetBytes = 4 * kLayerBytes;
  static char* const stash = pinned(kStashBytes);
  static char* const offsets = pinned(kOffsetBytes);
  static char* const d_stash = on_device(kStashBytes);
  static char* const d_offsets = on_device(kOffsetBytes);
  const size_t piece = is_fixed ? 16 * kMebibyte : kStashBytes;
  cudaStream_t urgent;
  cudaStream_t background;
  cudaStreamCreateWithPriority(&urgent, cudaStreamNonBlocking, -1);
  cudaStreamCreateWithPriority(&background, cudaStreamNonBlocking, 0);
  start_clock();
  for (char step = 0; step < 20; ++step) {
    stash[0] = offsets[0] = step;
    for (size_t at = 0; at < kStashBytes; at += piece) {
      cudaMemcpyAsync(d_stash + at, stash + at, piece, kUp, background);
      compute<<<1, 1, 0, background>>>(0);
    }
    for (size_t at = 0; at < kOffsetBytes; at += kLayerBytes) {
      cudaMemcpyAsync(d_offsets + at, offsets + at, kLayerBytes, kUp, urgent);
      compute<<<1, 1, 0, urgent>>>(2500);
    }
    cudaDeviceSynchronize();
  }
}

constexpr int kSequences = 4;
constexpr int kVocabulary = 128'000;

__global__ void score(float* logits, unsigned step) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  logits[i] = (i + step) * 2654435761U >> 8U;
}

// One block for each row. A key has the score above the index, so the largest key names the best.
__global__ void pick_best(const float* logits, int* tokens) {
  using Key = unsigned long long;
  __shared__ Key best;
  if (threadIdx.x == 0) best = 0;
  __syncthreads();
  const float* row = logits + blockIdx.x * kVocabulary;
  Key own_best = 0;
  for (unsigned i = threadIdx.x; i < kVocabulary; i += blockDim.x) {
    own_best = max(own_best, static_cast<Key>(row[i]) << 32U | i);
  }
  atomicMax(&best, own_best);
  __syncthreads();
  if (threadIdx.x == 0) tokens[blockIdx.x] = static_cast<int>(best);
}

// All of `logits` comes down, only for the host to pick an index from each row while the device
// idles. The fix picks them on the device.
void pick_tokens(bool is_fixed) {
  std::vector<float> logits(kSequences * kVocabulary);
  float* d_logits = on_device<float>(logits.size());
  int tokens[kSequences];
  int* d_tokens = on_device<int>(kSequences);
  [[maybe_unused]] volatile int emitted = 0;
  load(score);
  load(pick_best);
  start_clock();
  for (unsigned step = 0; step < 300; ++step) {
    compute<<<1, 1>>>(500);
    score<<<logits.size() / 256, 256>>>(d_logits, step);
    if (is_fixed) {
      pick_best<<<kSequences, 1024>>>(d_logits, d_tokens);
      cudaMemcpy(tokens, d_tokens, sizeof tokens, kDown);
    } else {
      cudaMemcpy(logits.data(), d_logits, logits.size() * sizeof(float), kDown);
      for (int sequence = 0; sequence < kSequences; ++sequence) {
        const float* row = &logits[sequence * kVocabulary];
        tokens[sequence] = std::max_element(row, row + kVocabulary) - row;
      }
    }
    for (const int token : tokens) emitted = token;
  }
}

__global__ void unpack(const uint8_t* packed, uint8_t* colour) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  for (int channel = 0; channel < 3; ++channel) {
    colour[3 * i + channel] = packed[2 * i] + channel * packed[2 * i + 1];
  }
}

// Both copies are needed, but their device buffers are made and freed for each frame. The fix
// keeps them.
void convert_frames(bool is_fixed) {
  constexpr int kPixels = 640 * 480;
  constexpr int kFrames = 400;
  std::vector<uint8_t> packed(2 * kPixels);
  std::vector<uint8_t> colour(3 * kPixels);
  uint8_t* d_packed = nullptr;
  uint8_t* d_colour = nullptr;
  load(unpack);
  start_clock();
  for (int frame = 0; frame < kFrames; ++frame) {
    std::memset(packed.data(), frame, packed.size());
    if (!is_fixed || frame == 0) {
      cudaMalloc(&d_packed, packed.size());
      cudaMalloc(&d_colour, colour.size());
    }
    cudaMemcpy(d_packed, packed.data(), packed.size(), kUp);
    unpack<<<kPixels / 256, 256>>>(d_packed, d_colour);
    cudaMemcpy(colour.data(), d_colour, colour.size(), kDown);
    if (!is_fixed || frame == kFrames - 1) {
      cudaFree(d_packed);
      cudaFree(d_colour);
    }
  }
}

constexpr size_t kBounceBytes = 16 * kMebibyte;

__attribute__((noinline)) void send_in_pieces(char* device, const char* host, size_t bytes) {
  static char* const bounce = pinned(kBounceBytes);
  for (size_t at = 0; at < bytes; at += kBounceBytes) {
    std::memcpy(bounce, host + at, kBounceBytes);
    cudaMemcpy(device + at, bounce, kBounceBytes, kUp);
  }
}

// `volume` is already pinned, but a helper sends it through a pinned buffer of its own. The fix
// copies from the array itself.
void staging(bool is_fixed) {
  constexpr size_t kBytes = 128 * kMebibyte;
  static char* const volume = pinned(kBytes);
  static char* const d_volume = on_device(kBytes);
  std::memset(volume, 1, kBytes);
  start_clock();
  for (char scan = 0; scan < 20; ++scan) {
    for (size_t at = 0; at < kBytes; at += kBounceBytes) volume[at] = scan;
    if (is_fixed) {
      cudaMemcpy(d_volume, volume, kBytes, kUp);
    } else {
      send_in_pieces(d_volume, volume, kBytes);
    }
    compute<<<1, 1>>>(100);
    cudaDeviceSynchronize();
  }
}

// Each record is a heap block of its own, with a copy of its own. The fix gathers them first.
void thrust_pieces(bool is_fixed) {
  constexpr int kRecords = 30'000;
  constexpr int kWords = 2;
  // Both outlive the call, so that their release is not timed.
  auto& records = *new std::vector<std::vector<long>>(kRecords, std::vector<long>(kWords, 7));
  auto& d_records = *new thrust::device_vector<long>(kRecords * kWords);
  start_clock();
  if (is_fixed) {
    std::vector<long> gathered;
    for (const auto& record : records) {
      gathered.insert(gathered.end(), record.begin(), record.end());
    }
    thrust::copy_n(gathered.begin(), gathered.size(), d_records.begin());
  } else {
    for (int i = 0; i < kRecords; ++i) {
      thrust::copy_n(records[i].begin(), kWords, d_records.begin() + i * kWords);
    }
  }
  compute<<<1, 1>>>(5000);
}

}  // namespace

int main(int argc, char** argv) {
  const Cases cases = {
      {"false_async", false_async},    {"legacy_stream", legacy_stream}, {"engine", engine},
      {"logits", pick_tokens},         {"malloc", convert_frames},       {"staging", staging},
      {"thrust_pieces", thrust_pieces}};
  return run_case(cases, argc, argv);
}
