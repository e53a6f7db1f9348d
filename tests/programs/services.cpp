// What long-lived services do, on the stand-in CUDA driver. Some calls come while the trace file
// cannot be written. The copies of each stretch have a size of their own.
#include <fcntl.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xfertrace.h>

#include <csignal>
#include <fstream>
#include <iostream>
#include <thread>
#include <vector>

#include "scenario.h"
#include "uploads.h"

namespace {

class NoDescriptorsLeft {
 public:
  NoDescriptorsLeft() {
    const rlimit limit{256, 256};
    CHECK(setrlimit(RLIMIT_NOFILE, &limit));
    for (int file = 0; (file = open("/dev/null", O_RDONLY)) >= 0;) files_.push_back(file);
  }
  NoDescriptorsLeft(const NoDescriptorsLeft&) = delete;
  NoDescriptorsLeft& operator=(const NoDescriptorsLeft&) = delete;
  ~NoDescriptorsLeft() {
    for (const int file : files_) close(file);
  }

 private:
  std::vector<int> files_;
};

// Copies on a new thread, so that the stack is the same wherever this is called from.
void first_used_in_the_burst(int copies) {
  std::thread([copies] { upload(copies, 2000); }).join();
}

// The recorder tries its file again after at most a sixteenth of the time that the trouble lasted.
void wait_for_next_try(std::chrono::steady_clock::time_point start) {
  std::this_thread::sleep_for((std::chrono::steady_clock::now() - start) / 8);
}

void burst(int copies, int allocations = 0) {
  upload(10, 1000);
  const auto start = std::chrono::steady_clock::now();
  {
    const NoDescriptorsLeft crowded;
    upload(copies, 1500);
    for (int i = 0; i < allocations; ++i) {
      CUdeviceptr device = 0;
      CHECK(CU(cuMemAlloc)(&device, 64));
      CHECK(CU(cuMemFree)(device));
    }
    first_used_in_the_burst(1);
    std::thread(upload, 10, 1500).join();
  }
  wait_for_next_try(start);
  first_used_in_the_burst(5000);
}

void short_burst() { burst(2000); }
void long_burst() { burst(60'000); }

void killed_after_a_burst_of_allocations() {
  burst(1, 60'000);
  raise(SIGKILL);
}

void burst_at_the_start() {
  find_driver_function("cuInit", "cuInit");
  {
    const NoDescriptorsLeft crowded;
    upload(10, 1500);
  }
  upload(10, 2000);
}

void killed_in_a_burst() {
  upload(10, 1000);
  const NoDescriptorsLeft crowded;
  upload(2000, 1500);
  raise(SIGKILL);
}

constexpr uid_t kNobody = 65534;

void dropping_privileges() {
  upload(10, 1000);
  CHECK(setuid(kNobody));
  upload(2000, 1500);
}

void borrowing_an_identity() {
  upload(10, 1000);
  CHECK(seteuid(kNobody));
  upload(2000, 1500);
  CHECK(seteuid(0));
  upload(2000, 2000);
}

std::array<char, 4096> request;

void upload_request(size_t bytes) {
  static const CUdeviceptr kDevice = [] {
    start_driver();
    CUdeviceptr device = 0;
    CHECK(CU(cuMemAlloc)(&device, request.size()));
    return device;
  }();
  CHECK(CU(cuMemcpyHtoD)(kDevice, request.data(), bytes));
}

bool in_child() {
  const pid_t child = fork();
  int status = 0;
  if (child != 0) REQUIRE(waitpid(child, &status, 0) == child && status == 0);
  return child == 0;
}

// Each process sees the labels that were there at its fork, and none of its child's.
void preforking() {
  xfertrace_label(request.data(), request.size(), "from the parent");
  if (!in_child()) return upload_request(1000);
  if (in_child()) return upload_request(1001);
  xfertrace_label(request.data(), request.size(), "from the child");
  upload_request(1002);
}

std::string numbered(int number) {
  return "step " + std::to_string(number) + std::string(200, '.');
}

// Uses more range names than the recorder remembers, and then the first name again.
void many_range_names() {
  for (const int count : {10'000, 1}) {
    for (int step = 0; step < count; ++step) {
      nvtxRangePushA(numbered(step).c_str());
      upload_request(1000);
      nvtxRangePop();
    }
  }
}

void many_labels() {
  for (int step = 0; step < 60'000; ++step) {
    xfertrace_label(request.data(), request.size(), numbered(step).c_str());
  }
  upload_request(1000);
  xfertrace_label(request.data(), request.size(), numbered(0).c_str());
  upload_request(1001);
}

void ranges_left_open() {
  for (int step = 0; step <= 10'000; ++step) nvtxRangePushA(std::to_string(step).c_str());
  upload_request(1000);
}

// For tests/bench/overhead/footprint.py: a million steps, each with its own name. The program
// prints its peak memory itself, because getrusage would give at least the peak of the Python that
// started it.
void name_each_step(void (*step)(const char*)) {
  for (int i = 0; i < 1'000'000; ++i) step(("step " + std::to_string(i)).c_str());
  std::cout << std::ifstream("/proc/self/status").rdbuf();
}

void million_ranges() {
  name_each_step([](const char* name) {
    nvtxRangePushA(name);
    upload_request(1000);
    nvtxRangePop();
  });
}

void million_names_of_each_kind() {
  name_each_step([](const char* name) {
    nvtxDomainRegisterStringA(nullptr, name);
    nvtxRangeStartA(name);
    nvtxRangePushA(name);
    xfertrace_label(request.data(), request.size(), name);
    upload_request(1000);
  });
}

}  // namespace

int main(int argc, char** argv) {
  return run_scenario(
      argc, argv,
      {SCENARIO(short_burst), SCENARIO(long_burst), SCENARIO(killed_after_a_burst_of_allocations),
       SCENARIO(burst_at_the_start), SCENARIO(killed_in_a_burst), SCENARIO(dropping_privileges),
       SCENARIO(borrowing_an_identity), SCENARIO(preforking), SCENARIO(many_range_names),
       SCENARIO(many_labels), SCENARIO(ranges_left_open), SCENARIO(million_ranges),
       SCENARIO(million_names_of_each_kind)});
}
