#pragma once

#include <optional>
#include <vector>

#include "origin/stacks.h"
#include "record/events.h"

namespace xfertrace {

// Gathers what the viewer will name a call's copies by.
class Provenance {
 public:
  // Fills in the call's stack, and may point the call at an annotated copy, which this object
  // keeps.
  void find(event::Call& call);

  // Once the call has its id.
  void record(uint64_t call);

  // Whether the pointer search was made for the call's buffers, now or at an earlier call.
  [[nodiscard]] bool was_searched() const {
    return buffers_ != 0 && stack_->is_marked_searched(buffers_);
  }

  [[nodiscard]] KnownStack& stack() const { return *stack_; }

 private:
  bool search(std::span<const event::Copy> copies);

  KnownStack* stack_ = nullptr;
  uint64_t buffers_ = 0;
  std::optional<event::Copy> annotated_;
  std::vector<event::PointerSearch> searches_;
};

}  // namespace xfertrace
