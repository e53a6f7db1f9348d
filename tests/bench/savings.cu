// For each kind of finding, a slow program and the one that follows its advice:
//   savings CASE slow|fixed
// Each prints the nanoseconds that its work took. tests/bench/savings.py compares them.
#include <sys/mman.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>

namespace {

using Clock = std::chrono::steady_clock;
constexpr size_t kMebibyte = size_t{1} << 20U;
constexpr cudaMemcpyKind kUp = cudaMemcpyHostToDevice;
constexpr cudaMemcpyKind kDown = cudaMemcpyDeviceToHost;

bool is_fixed = false;
Clock::time_point started;

__global__ void compute(long long nanoseconds) {
  long long start = 0;
  long long time = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
  do {
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  } while (time - start < nanoseconds);
}

void work_on_host(std::chrono::microseconds time) {
  for (const auto end = Clock::now() + time; Clock::now() < end;) {
  }
}

char* on_device(size_t bytes) {
  char* memory = nullptr;
  cudaMalloc(&memory, bytes);
  return memory;
}

char* pinned(size_t bytes) {
  char* memory = nullptr;
  cudaMallocHost(&memory, bytes);
  return static_cast<char*>(std::memset(memory, 1, bytes));
}

char* untouched(size_t bytes) {
  return static_cast<char*>(
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

char* ordinary(size_t bytes) { return static_cast<char*>(std::memset(untouched(bytes), 1, bytes)); }

void start() {
  compute<<<1, 1>>>(0);
  cudaDeviceSynchronize();
  started = Clock::now();
}

void waiting() {
  char* result = pinned(kMebibyte);
  char* d_result = on_device(kMebibyte);
  start();
  for (int step = 0; step < 100; ++step) {
    compute<<<1, 1>>>(3'000'000);
    if (is_fixed) cudaMemcpyAsync(result, d_result, kMebibyte, kDown);
    if (!is_fixed) cudaMemcpy(result, d_result, kMebibyte, kDown);
    work_on_host(std::chrono::microseconds(2000));
    cudaStreamSynchronize(nullptr);
  }
}

void pin_and_send(size_t bytes, int steps) {
  char* field = ordinary(bytes);
  char* d_field = on_device(bytes);
  start();
  if (is_fixed) cudaHostRegister(field, bytes, 0);
  for (int step = 0; step < steps; ++step) {
    cudaMemcpy(d_field, field, bytes, kUp);
    compute<<<1, 1>>>(0);
    cudaDeviceSynchronize();
  }
  if (is_fixed) cudaHostUnregister(field);
}

void pinning_cost() {
  constexpr size_t kBytes = 16 * kMebibyte;
  char* d_frame = on_device(kBytes);
  char* frame = nullptr;
  start();
  for (int step = 0; step < 40; ++step) {
    if (!is_fixed || step == 0) cudaMallocHost(&frame, kBytes);
    cudaMemcpy(d_frame, frame, kBytes, kUp);
    compute<<<1, 1>>>(0);
    if (!is_fixed || step == 39) cudaFreeHost(frame);
  }
}

void small_copies() {
  constexpr size_t kPiece = 256;
  constexpr size_t kPieces = 200;
  char* particles = pinned(kPiece * kPieces);
  char* d_particles = on_device(kPiece * kPieces);
  start();
  for (int step = 0; step < 200; ++step) {
    const size_t bytes = is_fixed ? kPiece * kPieces : kPiece;
    for (size_t at = 0; at < kPiece * kPieces; at += bytes)
      cudaMemcpy(d_particles + at, particles + at, bytes, kUp);
    compute<<<1, 1>>>(0);
  }
}

void strided_call() {
  constexpr size_t kRows = 1 << 18;
  char* column = pinned(kRows * 256);
  char* d_column = on_device(kRows * 8);
  start();
  for (int step = 0; step < 200; ++step) {
    if (is_fixed) cudaMemcpy(d_column, column, kRows * 8, kUp);
    if (!is_fixed) cudaMemcpy2D(d_column, 8, column, 256, 8, kRows, kUp);
    compute<<<1, 1>>>(0);
  }
}

void strided_loop() {
  constexpr size_t kRows = 256;
  char* halo = pinned(kRows * 8192);
  char* d_halo = on_device(kRows * 1024);
  start();
  for (int step = 0; step < 100; ++step) {
    if (is_fixed) cudaMemcpy2D(d_halo, 1024, halo, 8192, 1024, kRows, kUp);
    for (size_t row = 0; row < kRows && !is_fixed; ++row)
      cudaMemcpy(d_halo + row * 1024, halo + row * 8192, 1024, kUp);
    compute<<<1, 1>>>(0);
  }
}

void gaps() {
  constexpr size_t kPiece = 16 * kMebibyte;
  char* staging[] = {pinned(kPiece), pinned(kPiece)};
  char* d_volume = on_device(64 * kPiece);
  cudaEvent_t sent[2];
  for (cudaEvent_t& event : sent) cudaEventCreate(&event);
  start();
  for (int step = 0; step < 8; ++step) {
    for (size_t piece = 0; piece < 64; ++piece) {
      const size_t turn = is_fixed ? piece % 2 : 0;
      if (is_fixed) cudaEventSynchronize(sent[turn]);
      work_on_host(std::chrono::microseconds(500));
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

void redundant() {
  constexpr size_t kBytes = 32 * kMebibyte;
  char* table = pinned(kBytes);
  char* d_table = on_device(kBytes);
  char* d_original = on_device(kBytes);
  start();
  if (is_fixed) cudaMemcpy(d_original, table, kBytes, kUp);
  for (int step = 0; step < 200; ++step) {
    cudaMemcpy(d_table, is_fixed ? d_original : table, kBytes, cudaMemcpyDefault);
    compute<<<1, 1>>>(0);
  }
}

void cold_pages() {
  constexpr size_t kBytes = 8 * kMebibyte;
  char* input = ordinary(kBytes);
  char* d_image = on_device(kBytes);
  char* image = nullptr;
  start();
  for (int step = 0; step < 60; ++step) {
    cudaMemcpy(d_image, input, kBytes, kUp);
    compute<<<1, 1>>>(0);
    if (!is_fixed || step == 0) image = untouched(kBytes);
    cudaMemcpy(image, d_image, kBytes, kDown);
    if (!is_fixed) munmap(image, kBytes);
  }
}

void no_overlap() {
  constexpr size_t kPiece = 32 * kMebibyte;
  constexpr size_t kPieces = 8;
  char* samples = pinned(kPiece * kPieces);
  char* d_samples = on_device(kPiece * kPieces);
  cudaStream_t streams[2];
  for (cudaStream_t& stream : streams) cudaStreamCreate(&stream);
  cudaEvent_t computed;
  cudaEventCreate(&computed);
  start();
  for (size_t step = 0; step < 300; ++step) {
    cudaStream_t stream = streams[is_fixed ? step % 2 : 0];
    const size_t at = step % kPieces * kPiece;
    cudaMemcpyAsync(d_samples + at, samples + at, kPiece, kUp, stream);
    // A real kernel fills the device, so two never run at once.
    cudaStreamWaitEvent(stream, computed);
    compute<<<1, 1, 0, stream>>>(900'000);
    cudaEventRecord(computed, stream);
  }
}

void outliers() {
  constexpr size_t kBytes = kMebibyte;
  char* frame = pinned(kBytes);
  char* d_frame = on_device(kBytes);
  cudaStream_t apart = nullptr;
  if (is_fixed) cudaStreamCreateWithFlags(&apart, cudaStreamNonBlocking);
  start();
  for (int step = 0; step < 1000; ++step) {
    if (step % 100 == 10) compute<<<1, 1, 0, apart>>>(10'000'000);
    cudaMemcpy(frame, d_frame, kBytes, kDown);
    work_on_host(std::chrono::microseconds(200));
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> cases = {
      {"waiting", waiting},
      {"pageable", [] { pin_and_send(32 * kMebibyte, 60); }},
      {"pageable_frames", [] { pin_and_send(1'250'000, 2000); }},
      {"pinning_cost", pinning_cost},
      {"small_copies", small_copies},
      {"strided", strided_call},
      {"strided_loop", strided_loop},
      {"gaps", gaps},
      {"redundant", redundant},
      {"cold_pages", cold_pages},
      {"no_overlap", no_overlap},
      {"outliers", outliers}};
  if (argc != 3 || cases.count(argv[1]) == 0) return 2;
  is_fixed = argv[2] == std::string("fixed");
  cases.at(argv[1])();
  const cudaError_t error = cudaDeviceSynchronize();
  std::printf("%lld\n",
              static_cast<long long>(std::chrono::nanoseconds(Clock::now() - started).count()));
  return error != cudaSuccess || cudaGetLastError() != cudaSuccess;
}
