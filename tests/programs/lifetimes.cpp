// Ways for a process to live and end, on the stand-in CUDA driver.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <latch>
#include <thread>
#include <utility>
#include <vector>

#include "scenario.h"
#include "uploads.h"

static bool interrupts_next_fstat = false;

int fstat(int descriptor, struct stat* status) noexcept {
  if (std::exchange(interrupts_next_fstat, false)) raise(SIGUSR1);
  return fstatat(descriptor, "", status, AT_EMPTY_PATH);
}

namespace {

void once() { upload(1); }

void storm() { upload(50'000); }

void threads() {
  start_driver();
  for (int round = 0; round < 4; ++round) {
    std::vector<std::jthread> running(16);
    for (std::jthread& thread : running) thread = std::jthread(upload, 200, 1000);
  }
}

// Copies on 64 threads that are all alive at once.
void crowd() {
  start_driver();
  std::latch all_there(64);
  std::vector<std::jthread> running(64);
  for (std::jthread& thread : running) {
    thread = std::jthread([&all_there] {
      upload(50);
      all_there.arrive_and_wait();
      upload(50);
    });
  }
}

// Each thread copies once more as it ends.
void churn() {
  struct Last {
    ~Last() { upload(1); }
  };
  start_driver();
  for (int i = 0; i < 500; ++i) {
    std::thread([] {
      thread_local const Last kLast;
      upload(1);
    }).join();
  }
}

void exit_amid(void (*work)(), int least_rounds) {
  static std::atomic<int> rounds = 0;
  // This object plays the CUDA runtime, which no thread may call while it is being destroyed.
  static const struct Runtime {
    ~Runtime() {
      const int before = rounds;
      usleep(30'000);
      if (rounds > before + 4) _exit(1);
    }
  } kRuntime;
  start_driver();
  upload(1);
  for (int i = 0; i < 4; ++i) {
    std::thread([work] {
      CHECK(CU(cuCtxSetCurrent)(reinterpret_cast<CUcontext>(1)));
      for (;; ++rounds) work();
    }).detach();
  }
  while (rounds < least_rounds) std::this_thread::yield();
  std::exit(3);
}

void exit_amid_threads() {
  exit_amid([] { upload(10); }, 100);
}

// There are enough of them for the first sample to end.
void exit_amid_launches() {
  const auto launch = [] {
    CHECK(CU(cuLaunchKernel)(nullptr, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
  };
  exit_amid(launch, 3000);
}

void joined_at_exit() {
  static std::jthread worker;
  once();
  worker = std::jthread([](const std::stop_token& stop) {
    while (!stop.stop_requested()) std::this_thread::yield();
    upload(2);
  });
}

// The process ends with its last thread, so the recorder's must not outlive the program's.
void main_thread_ends() {
  once();
  pthread_exit(nullptr);
}

// A signal that the program has blocked must stay pending, and not go to the recorder's thread.
void awaits_signal() {
  upload(2);
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGUSR2);
  pthread_sigmask(SIG_BLOCK, &wanted, nullptr);
  kill(getpid(), SIGUSR2);
  usleep(50'000);
  int signal = 0;
  CHECK(sigwait(&wanted, &signal));
}

// Pauses after the first copy, until its standard input is closed.
void pausing() {
  once();
  std::puts("paused");
  std::fflush(stdout);
  std::getchar();
  storm();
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

// Closes all descriptors, as a daemon does. The recorder must write nothing to the files that then
// reuse their numbers.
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

// The recorder makes its own look-ups, and loads CUPTI, in these first calls.
void keeps_dlerror() {
  const auto initialise = CU(cuInit);
  const auto retain = CU(cuDevicePrimaryCtxRetain);
  const auto select = CU(cuCtxSetCurrent);
  const auto allocate = CU(cuMemAlloc);
  const auto copy = CU(cuMemcpyHtoD);
  const auto fail = [] { REQUIRE(dlopen("no such library", RTLD_NOW) == nullptr); };
  fail();
  const std::string expected = dlerror();
  fail();
  CHECK(initialise(0));
  CUcontext context = nullptr;
  CHECK(retain(&context, 0));
  const char* error = dlerror();
  REQUIRE(error != nullptr && error == expected);
  REQUIRE(dlerror() == nullptr);
  CUdeviceptr device = 0;
  CHECK(select(context));
  CHECK(allocate(&device, 1));
  CHECK(copy(device, &device, 1));
  REQUIRE(error == expected);

  fail();
  once();
  REQUIRE(dlerror() == nullptr);
}

}  // namespace

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {SCENARIO(once),
                       SCENARIO(storm),
                       SCENARIO(threads),
                       SCENARIO(forking),
                       SCENARIO(killed),
                       SCENARIO(failing),
                       SCENARIO(at_exit),
                       SCENARIO(closing),
                       SCENARIO(coroutine),
                       SCENARIO(cancelled),
                       SCENARIO(interrupted),
                       SCENARIO(keeps_errno),
                       SCENARIO(keeps_dlerror),
                       SCENARIO(crowd),
                       SCENARIO(churn),
                       SCENARIO(exit_amid_threads),
                       SCENARIO(exit_amid_launches),
                       SCENARIO(main_thread_ends),
                       SCENARIO(awaits_signal),
                       SCENARIO(pausing),
                       SCENARIO(joined_at_exit)});
}
