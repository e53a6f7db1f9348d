// Ways to start another process, on the stand-in CUDA driver.
#include <link.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>
#include <utility>
#include <vector>

#include "scenario.h"
#include "uploads.h"

static thread_local bool lingers = false;
static std::atomic<bool> is_lingering = false;

// Once `lingers` is set, the next walk of the modules keeps glibc's lock for a while.
int dl_iterate_phdr(int (*visit)(dl_phdr_info*, size_t, void*), void* data) {
  static const auto kReal =
      reinterpret_cast<decltype(&dl_iterate_phdr)>(dlsym(RTLD_NEXT, "dl_iterate_phdr"));
  if (std::exchange(lingers, false)) {
    const auto linger = [](dl_phdr_info*, size_t, void*) {
      is_lingering = true;
      usleep(50'000);
      return 1;
    };
    kReal(linger, nullptr);
  }
  return kReal(visit, data);
}

namespace {

constexpr const char* kSelf = "/proc/self/exe";

void await(pid_t child) {
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

void child() { upload(5); }

void replacing() {
  upload(3);
  execl(kSelf, "children", "child", nullptr);
  REQUIRE(false);
}

void spawning() {
  upload(3);
  std::string name = "children";
  std::string scenario = "child";
  const std::array<char*, 3> arguments = {name.data(), scenario.data(), nullptr};
  pid_t made = 0;
  CHECK(posix_spawn(&made, kSelf, nullptr, nullptr, arguments.data(), environ));
  await(made);
  upload(7);
}

// The daemon keeps its standard output open, because the test waits for that to close.
void daemonising() {
  upload(3);
  for (int i = 0; i < 2; ++i) {
    if (fork() != 0) return i == 0 ? void() : _exit(0);
    setsid();
  }
  for (int descriptor = 2; descriptor < 1024; ++descriptor) close(descriptor);
  REQUIRE(chdir("/") == 0);
  child();
}

void forking_amid_a_walk() {
  child();
  const std::jthread walker([] {
    lingers = true;
    child();
  });
  while (!is_lingering) std::this_thread::yield();
  const pid_t made = fork();
  if (made != 0) return await(made);
  alarm(10);
  _exit(dl_iterate_phdr([](dl_phdr_info*, size_t, void*) { return 0; }, nullptr));
}

// The other threads keep the recorder writing.
void forking_amid_threads() {
  start_driver();
  std::vector<std::jthread> running(3);
  for (std::jthread& thread : running) {
    thread = std::jthread([](const std::stop_token& stop) {
      while (!stop.stop_requested()) upload(1);
    });
  }
  for (int i = 0; i < 100; ++i) {
    const pid_t made = fork();
    if (made == 0) {
      alarm(30);
      if (i % 50 != 0) _exit(0);
      upload(5, 2000);
      std::exit(0);
    }
    await(made);
  }
}

}  // namespace

int main(int argc, char** argv) {
  return run_scenario(
      argc, argv,
      {SCENARIO(child), SCENARIO(replacing), SCENARIO(spawning), SCENARIO(daemonising),
       SCENARIO(forking_amid_a_walk), SCENARIO(forking_amid_threads)});
}
