#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "base/processor.h"
#include "origin/frame_rule.h"
#include "origin/unwind_cache.h"

namespace xfertrace {

struct Backtrace {
  // Each frame's registers at its call, innermost first. A frame's CFA is its caller's `sp`.
  std::span<const processor::Registers> frames;
  bool truncated = false;

  // A hash of the return addresses, never 0.
  [[nodiscard]] uint64_t signature() const;
};

// Walks one thread's stack with cached rules. It never faults and holds no descriptor.
class Unwinder {
 public:
  static constexpr size_t kMostFrames = 128;

  // Returns at most `depth` frames, from the recorder's caller outward. They are valid until the
  // next call.
  Backtrace backtrace(size_t depth = kMostFrames);

  // Equal to backtrace(depth).signature(), but much faster for a stack that was seen before.
  uint64_t signature(size_t depth);

  // After a library was unloaded, its addresses may belong to other code.
  void forget_rules() {
    rules_ = {};
    cache_.clear();
  }

 private:
  static constexpr unsigned kCacheBits = 11;

  struct CachedRule {
    uintptr_t pc;
    FrameRule rule;
  };

  // The stack words on which one walk's result depended. The walk is cached only if it is
  // repeatable, which means that it depended on nothing else but the initial stack and frame
  // pointers.
  struct WalkInputs {
    std::vector<StackWord> words;
    // Where each callee-saved register was last loaded from; 0 while it has its first value.
    std::array<uintptr_t, processor::kCalleeSaved.size()> sources{};
    bool is_repeatable = true;
  };

  void find_stack();
  void start_at(const processor::Registers& registers);
  Backtrace walk(processor::Registers registers, size_t depth);
  const FrameRule& rule_for(uintptr_t return_address);
  bool step(const FrameRule& rule, processor::Registers& registers);
  uintptr_t use_register(const processor::Registers& registers, size_t slot);
  bool load(uintptr_t address, uintptr_t& word);
  bool load_and_use(uintptr_t address, uintptr_t& word);

  uint32_t thread_ = 0;
  uintptr_t stack_low_ = 0;
  uintptr_t stack_high_ = 0;
  uintptr_t readable_from_ = 0;
  std::array<CachedRule, size_t{1} << kCacheBits> rules_{};
  std::array<processor::Registers, kMostFrames> frames_{};
  WalkInputs inputs_;
  UnwindCache cache_;
};

}  // namespace xfertrace
