#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "origin/unwinder.h"

namespace xfertrace {

// A call stack that is defined in the trace.
class KnownStack {
 public:
  explicit KnownStack(uint32_t id) : id_(id) {}

  [[nodiscard]] uint32_t id() const { return id_; }

  // The pointer search is made for the first few buffers that are copied from here. Once for each
  // stack would not do: a loop over arrays would lose all but the first. `buffer` is a hash.
  [[nodiscard]] bool has_searches_left() const {
    return searched_.back().load(std::memory_order_relaxed) == 0;
  }
  [[nodiscard]] bool is_marked_searched(uint64_t buffer) const;
  // False if the buffer was claimed before, or there is no room.
  bool mark_searched(uint64_t buffer);

  // True for the first few calls. Sampling times those, so that each stack has some times.
  bool take_initial_sample() {
    constexpr uint32_t kInitialSamples = 4;
    if (initial_samples_.load(std::memory_order_relaxed) >= kInitialSamples) return false;
    return ++initial_samples_ <= kInitialSamples;
  }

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

// Where the program called the recorder from.
KnownStack& capture_stack();

// With each frame's registers, which takes much longer. It must be for the same call as `stack`.
Origin with_registers(KnownStack& stack);

// The same without its first `frames` frames.
Origin outer_origin(const Origin& origin, size_t frames);

}  // namespace xfertrace
