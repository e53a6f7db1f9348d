// Tracks whether this thread is running the program's code, the recorder's, or a driver function
// that a hook has called. Hooks use it to tell the program's calls from nested ones.
#pragma once

#include <utility>

namespace xfertrace {

class Invocation;

struct CallContext {
  bool inside_recorder;
  Invocation* forwarding;  // the innermost call whose real function is running
};
inline thread_local constinit CallContext call_context{};

// Whether this thread is somewhere inside a hooked call. Exit handlers ask this, because a signal
// handler may have called exit() there, and the thread may then hold any lock of the recorder's or
// the driver's.
inline bool is_inside_hook() {
  return call_context.inside_recorder || call_context.forwarding != nullptr;
}

// While this object exists, the thread's calls count as the recorder's own, so hooks forward them
// without recording them.
class InsideRecorder {
 public:
  InsideRecorder() = default;
  InsideRecorder(const InsideRecorder&) = delete;
  InsideRecorder& operator=(const InsideRecorder&) = delete;
  ~InsideRecorder() { call_context.inside_recorder = was_inside_; }

 private:
  bool was_inside_ = std::exchange(call_context.inside_recorder, true);
};

}  // namespace xfertrace
