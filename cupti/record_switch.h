// Turns one family of CUPTI's records on and off, with the callbacks that give their calls' ids.
// The setting is the whole process's, so it stays on while any thread holds it. Work that is in
// flight when it goes off still gets its times.
#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <string_view>
#include <vector>

#include "library.h"

namespace xfertrace::cupti {

// Returns the ids of the callbacks for the driver's functions whose names have one of the prefixes.
// They are chosen by name, because our headers lack the ids of newer functions.
std::vector<CUpti_CallbackId> callbacks_for(const Library& library,
                                            std::initializer_list<std::string_view> prefixes);

class RecordSwitch {
 public:
  using Kinds = std::array<CUpti_ActivityKind, 2>;

  // `library` must outlive this object.
  void attach(const Library& library, CUpti_SubscriberHandle subscriber, Kinds kinds,
              std::vector<CUpti_CallbackId> callbacks);
  // Turns the records on before any thread holds them, which shows whether CUPTI can make them.
  CUptiResult try_out();
  // Turns them off, until the next attach().
  void detach();

  void hold() {
    ++holders_;
    if (!is_on_) follow_holders();
  }
  void release() { --holders_; }

  [[nodiscard]] bool is_on() const { return is_on_.load(std::memory_order_relaxed); }
  // Returns whether this call turned them off.
  bool turn_off_unless_held() { return is_on_ && holders_ == 0 && follow_holders(); }

 private:
  bool follow_holders();
  CUptiResult turn_on();
  void turn_off();
  void enable_callbacks(bool is_enabled);

  std::atomic<int> holders_{0};
  std::atomic<bool> is_on_{false};
  std::mutex mutex_;
  // Null while detached.
  const Library* library_ = nullptr;
  CUpti_SubscriberHandle subscriber_ = nullptr;
  Kinds kinds_{};
  std::vector<CUpti_CallbackId> callbacks_;
};

}  // namespace xfertrace::cupti
