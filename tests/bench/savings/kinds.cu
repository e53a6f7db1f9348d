// For each of the simpler kinds of finding, a slow loop and the one that follows its advice.
// Except in `redundant`, no upload repeats another, and no download returns what was uploaded.
#include <sys/mman.h>

#include <cstring>

#include "timing.h"

namespace {

// The multiples of this odd number are all different, and have few zero bytes.
constexpr uint64_t kScatter = 0x9e3779b97f4a7c15;

// Gives the memory a first word that no other has had.
void change(char* memory) {
  static uint64_t count = 0;
  const uint64_t word = ++count * kScatter;
  std::memcpy(memory, &word, sizeof word);
}

char* filled(char* memory, size_t bytes) {
  for (size_t at = 0; at < bytes; at += sizeof(uint64_t)) change(memory + at);
  return memory;
}

__global__ void fill(uint64_t* words, size_t count) {
  for (size_t i = threadIdx.x; i < count; i += blockDim.x) words[i] = ~(i * kScatter);
}

char* filled_on_device(size_t bytes) {
  char* memory = on_device(bytes);
  fill<<<1, 1024>>>(reinterpret_cast<uint64_t*>(memory), bytes / sizeof(uint64_t));
  return memory;
}

char* untouched(size_t bytes) {
  return static_cast<char*>(
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

char* filled_pageable(size_t bytes) { return filled(untouched(bytes), bytes); }

char* filled_pinned(size_t bytes) { return filled(pinned(bytes), bytes); }

void work_on_host(int microseconds) {
  const auto end = Clock::now() + std::chrono::microseconds(microseconds);
  while (Clock::now() < end) {
  }
}

void waiting(bool is_fixed) {
  char* result = filled_pinned(kMebibyte);
  char* d_result = filled_on_device(kMebibyte);
  start_clock();
  for (int step = 0; step < 100; ++step) {
    compute<<<1, 1>>>(3000, d_result);
    if (is_fixed) {
      cudaMemcpyAsync(result, d_result, kMebibyte, kDown);
    } else {
      cudaMemcpy(result, d_result, kMebibyte, kDown);
    }
    work_on_host(2000);
    cudaStreamSynchronize(nullptr);
  }
}

template <size_t kBytes, int kSteps>
void pageable(bool is_fixed) {
  char* field = filled_pageable(kBytes);
  char* d_field = on_device(kBytes);
  start_clock();
  if (is_fixed) cudaHostRegister(field, kBytes, 0);
  for (int step = 0; step < kSteps; ++step) {
    change(field);
    cudaMemcpy(d_field, field, kBytes, kUp);
    compute<<<1, 1>>>(0);
    cudaDeviceSynchronize();
  }
  if (is_fixed) cudaHostUnregister(field);
}

void pinning_cost(bool is_fixed) {
  constexpr size_t kBytes = 16 * kMebibyte;
  constexpr int kSteps = 40;
  char* d_frame = on_device(kBytes);
  char* frame = nullptr;
  start_clock();
  for (int step = 0; step < kSteps; ++step) {
    if (!is_fixed || step == 0) cudaMallocHost(&frame, kBytes);
    change(frame);
    cudaMemcpy(d_frame, frame, kBytes, kUp);
    compute<<<1, 1>>>(0);
    if (!is_fixed || step == kSteps - 1) cudaFreeHost(frame);
  }
}

void small_copies(bool is_fixed) {
  constexpr size_t kPiece = 256;
  constexpr size_t kBytes = 200 * kPiece;
  char* particles = filled_pinned(kBytes);
  char* d_particles = on_device(kBytes);
  start_clock();
  for (int step = 0; step < 200; ++step) {
    for (size_t at = 0; at < kBytes; at += kPiece) change(particles + at);
    if (is_fixed) {
      cudaMemcpy(d_particles, particles, kBytes, kUp);
    } else {
      for (size_t at = 0; at < kBytes; at += kPiece) {
        cudaMemcpy(d_particles + at, particles + at, kPiece, kUp);
      }
    }
    compute<<<1, 1>>>(0);
  }
}

// The fix keeps the column in a contiguous buffer of its own.
void strided(bool is_fixed) {
  constexpr size_t kRows = 1 << 18;
  constexpr size_t kWidth = 8;
  constexpr size_t kPitch = 256;
  char* column = filled_pinned(kRows * (is_fixed ? kWidth : kPitch));
  char* d_column = on_device(kRows * kWidth);
  start_clock();
  for (int step = 0; step < 200; ++step) {
    change(column);
    if (is_fixed) {
      cudaMemcpy(d_column, column, kRows * kWidth, kUp);
    } else {
      cudaMemcpy2D(d_column, kWidth, column, kPitch, kWidth, kRows, kUp);
    }
    compute<<<1, 1>>>(0);
  }
}

void strided_loop(bool is_fixed) {
  constexpr size_t kRows = 256;
  constexpr size_t kWidth = 1024;
  constexpr size_t kPitch = 8192;
  char* halo = filled_pinned(kRows * kPitch);
  char* d_halo = on_device(kRows * kWidth);
  start_clock();
  for (int step = 0; step < 100; ++step) {
    for (size_t row = 0; row < kRows; ++row) change(halo + row * kPitch);
    if (is_fixed) {
      cudaMemcpy2D(d_halo, kWidth, halo, kPitch, kWidth, kRows, kUp);
    } else {
      for (size_t row = 0; row < kRows; ++row) {
        cudaMemcpy(d_halo + row * kWidth, halo + row * kPitch, kWidth, kUp);
      }
    }
    compute<<<1, 1>>>(0);
  }
}

// The fix pins a second buffer, and fills one while the other is sent.
void gaps(bool is_fixed) {
  constexpr size_t kPiece = 16 * kMebibyte;
  constexpr size_t kPieces = 64;
  static char* const d_volume = on_device(kPieces * kPiece);
  char* staging[2] = {filled_pinned(kPiece)};
  cudaEvent_t sent[2];
  for (cudaEvent_t& event : sent) cudaEventCreate(&event);
  start_clock();
  if (is_fixed) staging[1] = pinned(kPiece);
  for (int step = 0; step < 8; ++step) {
    for (size_t piece = 0; piece < kPieces; ++piece) {
      const size_t turn = is_fixed ? piece % 2 : 0;
      if (is_fixed) cudaEventSynchronize(sent[turn]);
      work_on_host(500);
      change(staging[turn]);
      if (is_fixed) {
        cudaMemcpyAsync(d_volume + piece * kPiece, staging[turn], kPiece, kUp);
        cudaEventRecord(sent[turn]);
      } else {
        cudaMemcpy(d_volume + piece * kPiece, staging[turn], kPiece, kUp);
      }
    }
    compute<<<1, 1>>>(0);
  }
}

// The kernel writes the table, so the fix restores it from an original on the device.
void redundant(bool is_fixed) {
  constexpr size_t kBytes = 32 * kMebibyte;
  char* table = filled_pinned(kBytes);
  char* d_table = on_device(kBytes);
  char* d_original = nullptr;
  start_clock();
  if (is_fixed) {
    d_original = on_device(kBytes);
    cudaMemcpy(d_original, table, kBytes, kUp);
  }
  for (int step = 0; step < 200; ++step) {
    if (is_fixed) {
      cudaMemcpyAsync(d_table, d_original, kBytes, cudaMemcpyDeviceToDevice);
    } else {
      cudaMemcpy(d_table, table, kBytes, kUp);
    }
    compute<<<1, 1>>>(0, d_table);
  }
}

void cold_pages(bool is_fixed) {
  constexpr size_t kBytes = 8 * kMebibyte;
  char* input = filled_pageable(kBytes);
  char* d_input = on_device(kBytes);
  char* d_image = filled_on_device(kBytes);
  char* image = nullptr;
  start_clock();
  for (int step = 0; step < 60; ++step) {
    change(input);
    cudaMemcpy(d_input, input, kBytes, kUp);
    compute<<<1, 1>>>(0, d_image);
    if (!is_fixed || step == 0) image = untouched(kBytes);
    cudaMemcpy(image, d_image, kBytes, kDown);
    if (!is_fixed) munmap(image, kBytes);
  }
}

void no_overlap(bool is_fixed) {
  constexpr size_t kPiece = 32 * kMebibyte;
  constexpr size_t kPieces = 8;
  constexpr size_t kSteps = 300;
  // The host runs far ahead of the copies, so it must not write their source. Instead, each upload
  // starts a page further on, which changes all of its data.
  constexpr size_t kShift = 4096;
  static char* const samples = filled_pinned(kPieces * kPiece + kSteps * kShift);
  static char* const d_samples = on_device(kPieces * kPiece);
  cudaStream_t streams[2];
  for (cudaStream_t& stream : streams) cudaStreamCreate(&stream);
  cudaEvent_t computed;
  cudaEventCreate(&computed);
  start_clock();
  for (size_t step = 0; step < kSteps; ++step) {
    cudaStream_t stream = streams[is_fixed ? step % 2 : 0];
    const size_t at = step % kPieces * kPiece;
    cudaMemcpyAsync(d_samples + at, samples + at + step * kShift, kPiece, kUp, stream);
    // A real kernel fills the device, so two never run at once.
    cudaStreamWaitEvent(stream, computed);
    compute<<<1, 1, 0, stream>>>(900);
    cudaEventRecord(computed, stream);
  }
}

void outliers(bool is_fixed) {
  char* frame = filled_pinned(kMebibyte);
  char* d_frame = filled_on_device(kMebibyte);
  cudaStream_t apart = nullptr;
  start_clock();
  if (is_fixed) cudaStreamCreateWithFlags(&apart, cudaStreamNonBlocking);
  for (int step = 0; step < 1000; ++step) {
    if (step % 100 == 10) compute<<<1, 1, 0, apart>>>(10'000);
    cudaMemcpy(frame, d_frame, kMebibyte, kDown);
    work_on_host(200);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const Cases cases = {{"waiting", waiting},
                       {"pageable", pageable<32 * kMebibyte, 60>},
                       {"pageable_frames", pageable<1'250'000, 2000>},
                       {"pinning_cost", pinning_cost},
                       {"small_copies", small_copies},
                       {"strided", strided},
                       {"strided_loop", strided_loop},
                       {"gaps", gaps},
                       {"redundant", redundant},
                       {"cold_pages", cold_pages},
                       {"no_overlap", no_overlap},
                       {"outliers", outliers}};
  return run_case(cases, argc, argv);
}
