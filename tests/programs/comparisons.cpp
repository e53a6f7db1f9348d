// Copies whose data repeats, nearly repeats or changes. The stand-in driver moves no data, so this
// program writes what each download would have brought.
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <thread>

#include "cuda_driver.h"
#include "noise.h"
#include "scenario.h"

namespace {

constexpr size_t kBytes = size_t{256} << 10U;
constexpr size_t kWords = kBytes / sizeof(uint64_t);
// No sample of a copy of kBytes has this word.
constexpr size_t kUnsampledWord = 1000;

using Words = std::span<uint64_t>;

CUdeviceptr start() {
  start_driver();
  CUdeviceptr device = 0;
  CHECK(CU(cuMemAlloc)(&device, 1024 * kBytes));
  return device;
}

void upload(CUdeviceptr device, std::span<const uint64_t> data) {
  CHECK(CU(cuMemcpyHtoD)(device, data.data(), data.size_bytes()));
}

void download(Words data, CUdeviceptr device, uint64_t seed) {
  fill_with_noise(data, seed);
  CHECK(CU(cuMemcpyDtoH)(data.data(), device, data.size_bytes()));
}

// The bound is not known to the compiler, which would give each step of an unrolled loop a stack.
void repeat(size_t count, const auto& step) {
  const volatile size_t bound = count;
  for (size_t index = 0; index < bound; ++index) step(index);
}

void unchanged() {
  const CUdeviceptr device = start();
  const auto data = noise(kWords, 1);
  repeat(70, [&](size_t) { upload(device, data); });
}

void fresh_buffers() {
  const CUdeviceptr device = start();
  const std::vector copies(6, noise(kWords, 1));
  repeat(6, [&](size_t step) { upload(device + step * kBytes, copies[step]); });
}

void changing() {
  const CUdeviceptr device = start();
  std::vector<uint64_t> data(kWords);
  repeat(20, [&](size_t step) {
    fill_with_noise(data, step);
    upload(device, data);
  });
}

void one_word() {
  const CUdeviceptr device = start();
  auto data = noise(kWords, 1);
  repeat(6, [&](size_t) {
    ++data[kUnsampledWord];
    upload(device, data);
  });
}

// The last 16 lines change, so that one sample does.
void one_row() {
  const CUdeviceptr device = start();
  auto data = noise(kWords, 1);
  repeat(6, [&](size_t step) {
    fill_with_noise(Words(data).last(128), 2 + step);
    upload(device, data);
  });
}

void last_byte() {
  const CUdeviceptr device = start();
  std::vector<char> data(kBytes + 3);
  repeat(4, [&](size_t) {
    ++data.back();
    CHECK(CU(cuMemcpyHtoD)(device, data.data(), data.size()));
  });
}

void zeros() {
  const CUdeviceptr device = start();
  const std::vector<uint64_t> data(kWords);
  repeat(6, [&](size_t) { upload(device, data); });
}

void nearly_zeros() {
  const CUdeviceptr device = start();
  std::vector<uint64_t> data(kWords);
  repeat(6, [&](size_t) {
    ++data[kUnsampledWord];
    upload(device, data);
  });
}

// Each step downloads a dozen arrays, and uploads the last of them again from another buffer.
void round_trip() {
  const CUdeviceptr device = start();
  std::vector buffers(6, std::vector<uint64_t>(kWords));
  std::vector<uint64_t> data(kWords);
  repeat(6, [&](size_t step) {
    repeat(12, [&](size_t array) { download(data, device, 100 * step + array); });
    buffers[step] = data;
    upload(device + (1 + step) * kBytes, buffers[step]);
  });
}

// All the weights go through one buffer on each side.
void weights() {
  const CUdeviceptr device = start();
  std::vector<uint64_t> data(kWords / 4);
  repeat(900, [&](size_t step) {
    fill_with_noise(data, step % 300);
    upload(device, data);
  });
}

// Far more copies than the history holds, or than there is time to sample.
void long_history() {
  const CUdeviceptr device = start();
  auto data = noise(kWords / 4, 1);
  repeat(20'000, [&](size_t step) {
    data.front() = step / 2;
    upload(device + step % 1000 * kBytes, data);
  });
}

// A download into pinned memory, whose data arrives only when the program says so.
struct Transfers {
  CUdeviceptr device = start();
  Words pinned = allocate();
  CUstream stream = create_stream();

  static Words allocate() {
    void* memory = nullptr;
    CHECK(CU(cuMemAllocHost)(&memory, kBytes));
    fill_with_noise({static_cast<uint64_t*>(memory), kWords}, 0);
    return {static_cast<uint64_t*>(memory), kWords};
  }

  static CUstream create_stream() {
    CUstream made = nullptr;
    CHECK(CU(cuStreamCreate)(&made, CU_STREAM_NON_BLOCKING));
    return made;
  }

  void begin_download() const {
    CHECK(CU(cuMemcpyDtoHAsync)(pinned.data(), device, kBytes, stream));
  }
  void begin_upload() const { CHECK(CU(cuMemcpyHtoDAsync)(device, pinned.data(), kBytes, stream)); }
  void arrive(uint64_t seed) const { fill_with_noise(pinned, seed); }
  void wait() const { CHECK(CU(cuStreamSynchronize)(stream)); }
};

void awaited() {
  const Transfers transfers;
  for (const uint64_t seed : {1, 2, 2}) {
    transfers.begin_download();
    transfers.arrive(seed);
    transfers.wait();
  }
  transfers.begin_download();
  transfers.arrive(3);
  CHECK(CU(cuCtxSynchronize)());
}

void not_awaited() {
  const Transfers transfers;
  repeat(3, [&](size_t) { transfers.begin_download(); });
  CHECK(CU(cuStreamSynchronize)(Transfers::create_stream()));
}

// The program learns from an event that the download is done, and clears the buffer.
void awaited_by_event() {
  const Transfers transfers;
  CUevent event = nullptr;
  CHECK(CU(cuEventCreate)(&event, 0));
  transfers.begin_download();
  CHECK(CU(cuEventRecord)(event, transfers.stream));
  CHECK(CU(cuEventSynchronize)(event));
  std::ranges::fill(transfers.pinned, 0);
  transfers.wait();
}

// Only the last upload's data is in the buffer when it is called.
void upload_behind_download() {
  const Transfers transfers;
  transfers.begin_download();
  transfers.begin_upload();
  transfers.begin_upload();
  transfers.wait();
  transfers.begin_upload();
}

void upload_behind_many_downloads() {
  const Transfers transfers;
  transfers.begin_download();
  repeat(100, [&](size_t) {
    CHECK(CU(cuMemcpyDtoHAsync)(Transfers::allocate().data(), transfers.device, kBytes,
                                transfers.stream));
  });
  transfers.begin_upload();
}

void upload_behind_host_function() {
  const Transfers transfers;
  CHECK(CU(cuLaunchHostFunc)(transfers.stream, [](void*) {}, nullptr));
  transfers.begin_upload();
  transfers.wait();
  transfers.begin_upload();
}

// The gaps change at each step. The rows are so narrow that a sample spans many.
void rows_with_gaps() {
  const CUdeviceptr device = start();
  std::vector<char> data(2 * kBytes, 1);
  const CUDA_MEMCPY2D rows{.srcMemoryType = CU_MEMORYTYPE_HOST,
                           .srcHost = data.data(),
                           .srcPitch = 2,
                           .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                           .dstDevice = device,
                           .dstPitch = 1,
                           .WidthInBytes = 1,
                           .Height = kBytes / 4};
  repeat(3, [&](size_t) {
    for (size_t gap = 1; gap < data.size(); gap += 2) ++data[gap];
    CHECK(CU(cuMemcpy2D)(&rows));
  });
}

// The stand-in never looks at the pointers, so only the recorder could fault.
void unreadable() {
  const CUdeviceptr device = start();
  CHECK(CU(cuMemcpyHtoD)(device, reinterpret_cast<void*>(4096), kBytes));
  auto* zeros =
      static_cast<char*>(mmap(nullptr, kBytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  // No sample lies in this page.
  CHECK(mprotect(zeros + 8192, 4096, PROT_NONE));
  CHECK(CU(cuMemcpyHtoD)(device, zeros, kBytes));
  CHECK(mprotect(zeros + kBytes - 4096, 4096, PROT_NONE));
  CHECK(CU(cuMemcpyHtoD)(device, zeros, kBytes));
}

void small_or_managed() {
  const CUdeviceptr device = start();
  const std::vector<char> data(kBytes);
  CHECK(CU(cuMemcpyHtoD)(device, data.data(), (size_t{64} << 10U) - 1));
  CUdeviceptr managed = 0;
  CHECK(CU(cuMemAllocManaged)(&managed, kBytes, CU_MEM_ATTACH_GLOBAL));
  CHECK(CU(cuMemcpy)(device, managed, kBytes));
}

void threads() {
  const CUdeviceptr device = start();
  const auto data = noise(kWords, 1);
  std::array<std::jthread, 4> all;
  for (std::jthread& thread : all) {
    thread = std::jthread([&] {
      start_driver();
      repeat(100, [&](size_t) { upload(device, data); });
    });
  }
}

}  // namespace

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {SCENARIO(unchanged),
                       SCENARIO(fresh_buffers),
                       SCENARIO(changing),
                       SCENARIO(one_word),
                       SCENARIO(one_row),
                       SCENARIO(last_byte),
                       SCENARIO(zeros),
                       SCENARIO(nearly_zeros),
                       SCENARIO(round_trip),
                       SCENARIO(weights),
                       SCENARIO(long_history),
                       SCENARIO(awaited),
                       SCENARIO(not_awaited),
                       SCENARIO(awaited_by_event),
                       SCENARIO(upload_behind_download),
                       SCENARIO(upload_behind_many_downloads),
                       SCENARIO(upload_behind_host_function),
                       SCENARIO(rows_with_gaps),
                       SCENARIO(unreadable),
                       SCENARIO(small_or_managed),
                       SCENARIO(threads)});
}
