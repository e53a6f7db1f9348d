// Where in a hooked call this thread is.
#pragma once

#include <utility>

namespace xfertrace {

class Invocation;

struct CallContext {
  bool inside_recorder;
  Invocation* forwarding;  // the innermost call whose real function is running
};
inline thread_local constinit CallContext call_context{};

// True at exit if a signal handler called exit(). The thread may then hold any lock of the
// recorder's or the driver's.
inline bool is_inside_hook() {
  return call_context.inside_recorder || call_context.forwarding != nullptr;
}

// While one of these lives, hooks pass calls straight on: they are the recorder's own.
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
