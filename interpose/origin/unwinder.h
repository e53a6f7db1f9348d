#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "origin/frame_rule.h"
#include "processor.h"

namespace xfertrace {

struct Backtrace {
  // Each frame's registers at its call, innermost first. A frame's CFA is its caller's `sp`.
  std::span<const processor::Registers> frames;
  bool truncated = false;
};

// Walks one thread's stack with cached rules. It never faults and holds no descriptor.
class Unwinder {
 public:
  // From the recorder's caller outward. Valid until the next call.
  Backtrace backtrace();

  // After a library was unloaded, its addresses may belong to other code.
  void forget_rules() { rules_ = {}; }

 private:
  static constexpr size_t kMostFrames = 128;
  static constexpr unsigned kCacheBits = 11;

  struct CachedRule {
    uintptr_t pc;
    FrameRule rule;
  };

  void find_stack();
  const FrameRule& rule_for(uintptr_t return_address);
  bool step(const FrameRule& rule, processor::Registers& registers) const;
  bool load(uintptr_t address, uintptr_t& word) const;

  uint32_t thread_ = 0;
  uintptr_t stack_low_ = 0;
  uintptr_t stack_high_ = 0;
  uintptr_t readable_from_ = 0;
  std::array<CachedRule, size_t{1} << kCacheBits> rules_{};
  std::array<processor::Registers, kMostFrames> frames_{};
};

}  // namespace xfertrace
