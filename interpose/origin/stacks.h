#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "origin/python_stack.h"
#include "origin/unwinder.h"

namespace xfertrace {

// A call stack that is defined in the trace.
class KnownStack {
 public:
  explicit KnownStack(uint32_t id) : id_(id) {}

  [[nodiscard]] uint32_t id() const { return id_; }

  // The pointer search is made for the first few distinct buffers that are copied from this stack.
  // One search for each stack would not do, as a loop over arrays would get a name only for the
  // first. A `buffer` is a hash of the pointers.
  [[nodiscard]] bool has_searches_left() const {
    return searched_.back().load(std::memory_order_relaxed) == 0;
  }
  [[nodiscard]] bool is_marked_searched(uint64_t buffer) const;
  // Returns false if the buffer was marked before, or if the stack has no searches left.
  bool mark_searched(uint64_t buffer);

  // Returns true the first few times. Sampling times those copies, so that each stack has some
  // times.
  bool take_initial_sample() {
    constexpr uint32_t kInitialSamples = 4;
    if (initial_samples_.load(std::memory_order_relaxed) >= kInitialSamples) return false;
    return ++initial_samples_ <= kInitialSamples;
  }

  std::atomic<bool> was_searched{false};
  // Whether the last buffer that was looked up from here lay in a mapped file.
  std::atomic<bool> copies_files{false};

 private:
  uint32_t id_;
  std::atomic<uint32_t> initial_samples_{0};
  std::array<std::atomic<uint64_t>, 16> searched_{};
};

struct Origin {
  KnownStack* stack = nullptr;
  Backtrace backtrace;  // valid until this thread captures again
};

// When a stack may end after its innermost native frames. Under a Python framework there are about
// a hundred more, and unwinding them is most of what a call costs. They matter only for a call that
// has an array to name.
enum class Shorten : uint8_t { kNever, kWithPythonFrames, kInPythonProcess };

// Returns the stack from which the program called the recorder, defining it in the trace if it is
// new.
KnownStack& capture_stack(Shorten shorten = Shorten::kNever);

// Returns the Python frames of the stack that this thread captured last.
std::span<const PythonFrame> captured_python_frames();

// Unwinds again, to get each frame's registers, which is much slower than capture_stack(). It must
// be called during the same hooked call that captured `stack`.
Origin with_registers(KnownStack& stack);

// Returns `origin` without its innermost `frames` frames.
Origin outer_origin(const Origin& origin, size_t frames);

}  // namespace xfertrace
