#include "origin/unwinder.h"

#include <pthread.h>

#include <algorithm>
#include <cstring>

#include "origin/modules.h"
#include "origin/safe_read.h"
#include "record/writer.h"

namespace xfertrace {

using processor::Registers;

void Unwinder::find_stack() {
  thread_ = thread_id();
  stack_low_ = stack_high_ = 0;
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return;
  void* low = nullptr;
  size_t size = 0;
  if (pthread_attr_getstack(&attributes, &low, &size) == 0) {
    stack_low_ = reinterpret_cast<uintptr_t>(low);
    stack_high_ = stack_low_ + size;
  }
  pthread_attr_destroy(&attributes);
}

const FrameRule& Unwinder::rule_for(uintptr_t return_address) {
  CachedRule& cached = rules_[return_address * 0x9E3779B97F4A7C15U >> (64 - kCacheBits)];
  if (cached.pc != return_address) [[unlikely]] {
    // The call is the instruction before, and may be the last of its function.
    cached = {return_address, find_frame_rule(return_address - 1)};
  }
  return cached.rule;
}

[[gnu::no_sanitize_address]] bool Unwinder::load(uintptr_t address, uintptr_t& word) const {
  if (address >= readable_from_ && address < stack_high_ && address % sizeof word == 0) [[likely]] {
    word = *reinterpret_cast<const uintptr_t*>(address);
    return true;
  }
  return !safe_read(address, {&word, 1}).empty();
}

bool Unwinder::step(const FrameRule& rule, Registers& registers) const {
  uintptr_t cfa = registers.sp;
  if (rule.cfa_register != processor::kStackPointer) {
    const auto* base = std::ranges::find(processor::kCalleeSaved, rule.cfa_register);
    if (base == processor::kCalleeSaved.end()) return false;
    cfa = registers.saved[base - processor::kCalleeSaved.begin()];
  }
  cfa += rule.cfa_offset;
  if ((rule.cfa_is_stored && !load(cfa, cfa)) || cfa <= registers.sp) return false;

  const uintptr_t frame_pointer = registers.frame_pointer();
  for (size_t slot = 0; slot < rule.saved_at.size(); ++slot) {
    const bool from_frame_pointer = (rule.from_frame_pointer >> slot & 1U) != 0;
    const bool is_return_address = slot == FrameRule::kReturnAddress;
    if (!from_frame_pointer && rule.saved_at[slot] == 0 && !is_return_address) continue;
    const uintptr_t address = (from_frame_pointer ? frame_pointer : cfa) + rule.saved_at[slot];
    if (!load(address, is_return_address ? registers.pc : registers.saved[slot])) return false;
  }
  registers.sp = cfa;
  return true;
}

Backtrace Unwinder::backtrace() {
  if (thread_ != thread_id()) [[unlikely]] {
    find_stack();
  }
  Registers registers{};
  processor::capture(registers);
  // On a coroutine's stack, whose bounds are unknown, every read goes through the kernel.
  readable_from_ = registers.sp >= stack_low_ ? registers.sp : stack_high_;

  size_t count = 0;
  while (count < kMostFrames) {
    const FrameRule& rule = rule_for(registers.pc);
    const bool is_ordinary = rule.kind == FrameRule::Kind::kOrdinary;
    if (!is_ordinary || !step(rule, registers) || registers.pc == 0) {
      const bool is_whole = rule.kind == FrameRule::Kind::kOutermost || registers.pc == 0;
      return {{frames_.data(), count}, !is_whole};
    }
    if (!is_recorder_code(registers.pc)) frames_[count++] = registers;
  }
  return {frames_, true};
}

}  // namespace xfertrace
