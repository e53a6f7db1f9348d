// Sudden ends, on the stand-in CUDA driver. Each comes in the middle of a copy.
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "scenario.h"
#include "uploads.h"

static void (*die)() = nullptr;

// The stand-in calls this while a copy waits.
int sched_yield() noexcept {
  if (die != nullptr) die();
  return 0;
}

namespace {

void die_in_a_copy(void (*how)()) {
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  upload(1000);
  CHECK(CU(cuLaunchKernel)(nullptr, 60'000'000, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
  die = how;
  upload(1, 2000);
}

void killed() {
  die_in_a_copy([] { raise(SIGKILL); });
}

void faulting() {
  die_in_a_copy([] { raise(SIGSEGV); });
}

void aborting() { die_in_a_copy(std::abort); }

void quitting() {
  die_in_a_copy([] { _exit(9); });
}

// Calls exit() in the middle of a copy, as a handler for Ctrl-C might.
void exiting() {
  die_in_a_copy([] { std::exit(0); });
}

// Idles until the recorder's thread has ended, and then makes a call that never returns.
void stuck_after_idling() {
  upload(1);
  CUdeviceptr device = 0;
  CHECK(CU(cuMemAlloc)(&device, sizeof device));
  CHECK(CU(cuLaunchKernel)(nullptr, 60'000'000, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
  usleep(2'500'000);
  die = [] { pause(); };
  CU(cuMemcpyHtoD)(device, &device, sizeof device);
}

// Makes no call after the copies, so only the recorder's own thread can collect their times.
void hanging() {
  upload(1000);
  pause();
}

}  // namespace

int main(int argc, char** argv) {
  return run_scenario(argc, argv,
                      {SCENARIO(killed), SCENARIO(faulting), SCENARIO(aborting), SCENARIO(quitting),
                       SCENARIO(exiting), SCENARIO(stuck_after_idling), SCENARIO(hanging)});
}
