// Ways for a process to live and end, on the stand-in CUDA driver.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>
#include <utility>
#include <vector>

#include "cuda_driver.h"
#include "scenario.h"

static bool interrupts_next_fstat = false;

int fstat(int descriptor, struct stat* status) noexcept {
  if (std::exchange(interrupts_next_fstat, false)) raise(SIGUSR1);
  return fstatat(descriptor, "", status, AT_EMPTY_PATH);
}

namespace {

void upload(int copies, size_t bytes = 1000) {
  static std::array<char, 8192> host;
  start_driver();
  CUdeviceptr device = 0;
  CHECK(CU(cuMemAlloc)(&device, host.size()));
  const auto copy = CU(cuMemcpyHtoD);
  for (int i = 0; i < copies; ++i) CHECK(copy(device, host.data(), bytes));
}

void once() { upload(1); }

void storm() { upload(50'000); }

void threads() {
  start_driver();
  for (int round = 0; round < 4; ++round) {
    std::vector<std::jthread> running(16);
    for (std::jthread& thread : running) thread = std::jthread(upload, 200, 1000);
  }
}

void forking() {
  upload(3);
  const pid_t child = fork();
  upload(child == 0 ? 5 : 7);
  int status = 0;
  if (child != 0) REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

void killed() {
  upload(1000);
  raise(SIGKILL);
}

void failing() {
  once();
  std::exit(7);
}

void at_exit() {
  static const struct Late {
    ~Late() { upload(2); }
  } kLate;
  once();
}

// As a daemon does. The descriptors that come next must get nothing of the recorder's.
void closing() {
  once();
  for (int descriptor = 2; descriptor < 1024; ++descriptor) close(descriptor);
  for (const char* name : {"first.dat", "second.dat"}) open(name, O_RDWR | O_CREAT, 0600);
  REQUIRE(chdir("/") == 0);
  std::thread(storm).join();
}

void coroutine() {
  std::vector<char> stack(size_t{1} << 20U);
  ucontext_t outer{};
  ucontext_t inner{};
  getcontext(&inner);
  inner.uc_stack = {stack.data(), 0, stack.size()};
  inner.uc_link = &outer;
  makecontext(&inner, once, 0);
  swapcontext(&outer, &inner);
}

// No cancellation point comes before pthread_testcancel, unless the recorder adds one.
void cancelled() {
  static bool has_finished = false;
  const auto work = [](void*) -> void* {
    pthread_cancel(pthread_self());
    upload(2000);
    has_finished = true;
    pthread_testcancel();
    return nullptr;
  };
  start_driver();
  pthread_t thread{};
  CHECK(pthread_create(&thread, nullptr, work, nullptr));
  CHECK(pthread_join(thread, nullptr));
  REQUIRE(has_finished);
}

// The recorder calls fstat as it extends the file, with the file's lock held.
void interrupted() {
  once();
  signal(SIGUSR1, [](int) { std::exit(0); });
  interrupts_next_fstat = true;
  storm();
  REQUIRE(false);
}

void keeps_errno() {
  start_driver();
  const auto allocate = CU(cuMemAlloc);
  const auto copy = CU(cuMemcpyHtoD);
  CUdeviceptr device = 0;
  errno = EDOM;
  CHECK(allocate(&device, sizeof device));
  CHECK(copy(device, &device, sizeof device));
  REQUIRE(errno == EDOM);
}

}  // namespace

int main(int argc, char** argv) {
  return run_scenario(
      argc, argv,
      {SCENARIO(once), SCENARIO(storm), SCENARIO(threads), SCENARIO(forking), SCENARIO(killed),
       SCENARIO(failing), SCENARIO(at_exit), SCENARIO(closing), SCENARIO(coroutine),
       SCENARIO(cancelled), SCENARIO(interrupted), SCENARIO(keeps_errno)});
}
