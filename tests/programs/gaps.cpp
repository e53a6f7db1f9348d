// Launches kernels, with a sleep before the second.
#include <chrono>
#include <thread>

#include "cuda_driver.h"

int main() {
  using namespace std::chrono_literals;
  std::this_thread::sleep_for(20ms);
  start_driver();
  const auto launch = [real = CU(cuLaunchKernel)] {
    CHECK(real(nullptr, 2, 3, 5, 1, 1, 1, 0, nullptr, nullptr, nullptr));
  };
  launch();
  std::this_thread::sleep_for(20ms);
  for (int step = 0; step < 2000; ++step) launch();
}
