#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "origin/stacks.h"
#include "pjrt/transfers.h"
#include "record/events.h"

namespace xfertrace {

// Gathers what the viewer needs to name a call's arrays: the stack, the directive, the
// mapped file, and the places where the program keeps the copied pointers.
class Provenance {
 public:
  // Fills in the call's stack. If the copy belongs to a directive or a mapped file, `call.copies`
  // is redirected to an annotated duplicate, which lives as long as this object. If the program
  // asked JAX's plugin for the copy, the stack is that of the request.
  void find(event::Call& call);

  // Writes the results of the pointer search. They refer to the call's id, so this comes after the
  // call has been written.
  void record(uint64_t call);

  // Whether the pointer search was made for the call's buffers, now or at an earlier call.
  [[nodiscard]] bool was_searched() const {
    return buffers_ != 0 && stack_->is_marked_searched(buffers_);
  }

  [[nodiscard]] bool was_requested_earlier() const { return transfer_ != nullptr; }

  [[nodiscard]] KnownStack& stack() const { return *stack_; }

 private:
  bool search(std::span<const event::Copy> copies);

  KnownStack* stack_ = nullptr;
  std::shared_ptr<pjrt::Transfer> transfer_;
  uint64_t buffers_ = 0;
  std::optional<event::Copy> annotated_;
  std::vector<event::PointerSearch> searches_;
};

}  // namespace xfertrace
