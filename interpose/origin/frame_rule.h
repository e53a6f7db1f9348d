#pragma once

#include <array>
#include <cstdint>

#include "base/processor.h"

namespace xfertrace {

// How to get from one frame to its caller: a row of .eh_frame, cut down to what compilers emit for
// call sites, and small enough to cache.
struct FrameRule {
  enum class Kind : uint8_t { kUnknown, kOrdinary, kOutermost };
  static constexpr size_t kReturnAddress = processor::kCalleeSaved.size();

  // The canonical frame address (CFA) is a register plus an offset. A function that realigns its
  // stack keeps the CFA at that address instead.
  int32_t cfa_offset = 0;
  uint8_t cfa_register = 0;
  bool cfa_is_stored = false;
  Kind kind = Kind::kUnknown;
  // One bit for each of `saved_at` that counts from the frame pointer, and not from the CFA.
  uint8_t from_frame_pointer = 0;
  // Where each callee-saved register, then the return address, is kept. With an offset of 0 from
  // the CFA, the register is unchanged.
  std::array<int16_t, kReturnAddress + 1> saved_at{};
};

// The rule in force at the instruction that covers `pc`.
FrameRule find_frame_rule(uintptr_t pc);

}  // namespace xfertrace
