// A camera loop that fetches a 1.25 MB frame 500 times a second. Three things disturb it, each on
// frames of its own, so that the report's causes can be checked:
//
//   frames 20, 60, 100, ...    land in pages that were just given back, as by free and malloc
//   frames 250, 750, ...       come behind a long kernel
//   frames 125, 625, ...       lose their processor to another thread
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstring>
#include <thread>

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

constexpr size_t kFrameBytes = 1'250'000;
constexpr int kFrames = 1500;

__global__ void calibrate(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
}

__global__ void expose(char* pixels, int number) { pixels[threadIdx.x] = number; }

std::atomic<bool> must_write_log{false};
std::atomic<bool> is_done{false};

// It looks for work every 50 µs, so it starts in the middle of a copy.
void write_logs() {
  while (!is_done) {
    std::this_thread::sleep_for(50us);
    if (!must_write_log.exchange(false)) continue;
    for (const auto end = Clock::now() + 20ms; Clock::now() < end;) {
    }
  }
}

int main() {
  char* d_frame = nullptr;
  cudaMalloc(&d_frame, kFrameBytes);
  auto* frame = static_cast<char*>(
      mmap(nullptr, kFrameBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  std::memset(frame, 0, kFrameBytes);
  calibrate<<<1, 1>>>(0);

  // The logger shares this thread's processor, and has the higher priority.
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
  std::thread logger(write_logs);
  setpriority(PRIO_PROCESS, gettid(), 19);

  for (int number = 0; number < kFrames; ++number) {
    const auto next = Clock::now() + 2ms;
    expose<<<1, 32>>>(d_frame, number);
    if (number % 40 == 20) madvise(frame, kFrameBytes, MADV_DONTNEED);
    if (number % 500 == 250) calibrate<<<1, 1>>>(60'000'000);
    if (number % 500 == 125) must_write_log = true;
    cudaMemcpy(frame, d_frame, kFrameBytes, cudaMemcpyDeviceToHost);
    std::this_thread::sleep_until(next);
  }
  is_done = true;
  logger.join();
  return cudaGetLastError();
}
