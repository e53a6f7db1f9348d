#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

namespace xfertrace {

// Runs one task at a time on a second thread. Declare it after all members that the task uses, so
// that it is destroyed before them.
class Background {
 public:
  explicit Background(bool has_threads) : has_threads_(has_threads) {}
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;
  ~Background();

  // Both throw what a task threw.
  void wait();
  void start(std::function<void()> task);

  [[nodiscard]] bool has_thread() const { return thread_.joinable(); }

 private:
  void serve();

  bool has_threads_;
  std::mutex mutex_;
  std::condition_variable changed_;
  // Empty once the task is done.
  std::function<void()> task_;
  std::exception_ptr error_;
  bool is_ending_ = false;
  std::thread thread_;
};

}  // namespace xfertrace
