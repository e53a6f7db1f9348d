// One call of a hooked function, on its way from the program through a handler to the driver.
#pragma once

#include <cerrno>
#include <cstdint>
#include <utility>

#include "base/call_context.h"
#include "base/own_time.h"
#include "loader/hook.h"

namespace xfertrace {

class Invocation {
 public:
  // A function that calls the real one, and returns its status or pointer as an integer.
  using Forward = intptr_t (*)(void* closure);

  Invocation(Hook& hook, size_t route, const void* target, Forward forward, void* closure)
      : hook_(hook), routes_(1U << route), target_(target), forward_(forward), closure_(closure) {}
  Invocation(const Invocation&) = delete;
  Invocation& operator=(const Invocation&) = delete;
  ~Invocation() {
    call_context = outer_;
    errno = errno_;
  }

  [[nodiscard]] const Hook& hook() const { return hook_; }
  // The address of the real function, which tells what library the call is meant for.
  [[nodiscard]] const void* target() const { return target_; }

  // Calls the real function with the arguments as the handler has left them. The rest of the hook
  // counts as the recorder's own time only if the handler starts the stopwatch again.
  intptr_t forward() {
    if (own_time.is_running()) own_time.stop(now());
    call_context = {false, this};
    errno = errno_;
    set_result(forward_(closure_));
    errno_ = errno;
    call_context = {true, outer_.forwarding};
    return result_;
  }

  // Sets what the program gets back.
  void set_result(intptr_t result) {
    result_ = result;
    has_result_ = true;
  }

  [[nodiscard]] bool has_result() const { return has_result_; }
  [[nodiscard]] intptr_t result() const { return result_; }

  // Whether a call that arrives at a hook now should be recorded. It should not if the recorder or
  // the driver made it, or if it is a recorded call that is passing through a second route.
  static bool is_new(const Hook& hook, size_t route) {
    if (call_context.inside_recorder) return false;
    Invocation* outer = call_context.forwarding;
    if (outer == nullptr) return true;
    // CUDA forbids the program's callbacks to call it, so a nested call comes from the driver.
    if (hook.api() != Api::OpenCL) return false;
    // An OpenCL call can reach the same hook by several routes, such as the export and then the
    // layer, but by each only once. Any other nested call comes from a callback of the program's.
    const unsigned bit = 1U << route;
    if (&outer->hook_ != &hook || (outer->routes_ & bit) != 0) return true;
    outer->routes_ |= bit;
    return false;
  }

 private:
  Hook& hook_;
  unsigned routes_;
  const void* target_;
  Forward forward_;
  void* closure_;
  CallContext outer_ = std::exchange(call_context, {true, call_context.forwarding});
  int errno_ = errno;
  OwnTime own_time_;
  intptr_t result_ = 0;
  bool has_result_ = false;
};

}  // namespace xfertrace
