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

  // True the first time a buffer is copied from here, for the first few buffers. Once for each
  // stack would not do: a loop over arrays would lose all but the first.
  bool claim_search(uint64_t buffer);

 private:
  uint32_t id_;
  std::array<std::atomic<uint64_t>, 16> searched_{};
};

struct Origin {
  KnownStack* stack = nullptr;
  Backtrace backtrace;  // valid until this thread captures again
};

// Where the program called the recorder from.
Origin capture_origin();

}  // namespace xfertrace
