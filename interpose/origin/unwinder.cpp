#include "origin/unwinder.h"

#include <pthread.h>

#include <algorithm>
#include <cstring>

#include "base/safe_read.h"
#include "linker/real_symbols.h"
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
    // Look up the byte before the return address, which is in the call instruction. If the call is
    // the last instruction of its function, the return address itself belongs to the next function.
    cached = {return_address, find_frame_rule(return_address - 1)};
  }
  return cached.rule;
}

[[gnu::no_sanitize("address", "thread")]] bool Unwinder::load(uintptr_t address, uintptr_t& word) {
  if (address >= readable_from_ && address < stack_high_ && address % sizeof word == 0) [[likely]] {
    word = *reinterpret_cast<const uintptr_t*>(address);
    return true;
  }
  inputs_.is_repeatable = false;
  return !safe_read(address, {&word, 1}).empty();
}

bool Unwinder::load_and_use(uintptr_t address, uintptr_t& word) {
  if (!load(address, word)) return false;
  inputs_.words.push_back({reinterpret_cast<const uintptr_t*>(address), word});
  return true;
}

uintptr_t Unwinder::use_register(const Registers& registers, size_t slot) {
  if (const uintptr_t source = inputs_.sources[slot]) {
    inputs_.words.push_back({reinterpret_cast<const uintptr_t*>(source), registers.saved[slot]});
  } else if (processor::kCalleeSaved[slot] != processor::kFramePointer) {
    inputs_.is_repeatable = false;  // the cache's key covers no other initial register
  }
  return registers.saved[slot];
}

bool Unwinder::step(const FrameRule& rule, Registers& registers) {
  uintptr_t cfa = registers.sp;
  if (rule.cfa_register != processor::kStackPointer) {
    const auto* base = std::ranges::find(processor::kCalleeSaved, rule.cfa_register);
    if (base == processor::kCalleeSaved.end()) return false;
    cfa = use_register(registers, base - processor::kCalleeSaved.begin());
  }
  cfa += rule.cfa_offset;
  if ((rule.cfa_is_stored && !load_and_use(cfa, cfa)) || cfa <= registers.sp) return false;

  const uintptr_t frame_pointer = rule.from_frame_pointer != 0 ? use_register(registers, 0) : 0;
  const auto is_from_frame_pointer = [&rule](size_t slot) {
    return (rule.from_frame_pointer >> slot & 1U) != 0;
  };
  const auto address_of_slot = [&](size_t slot) {
    return (is_from_frame_pointer(slot) ? frame_pointer : cfa) + rule.saved_at[slot];
  };
  for (size_t slot = 0; slot < registers.saved.size(); ++slot) {
    if (!is_from_frame_pointer(slot) && rule.saved_at[slot] == 0) continue;
    inputs_.sources[slot] = address_of_slot(slot);
    if (!load(inputs_.sources[slot], registers.saved[slot])) return false;
  }
  registers.sp = cfa;
  return load_and_use(address_of_slot(FrameRule::kReturnAddress), registers.pc);
}

void Unwinder::start_at(const Registers& registers) {
  if (thread_ != thread_id()) [[unlikely]] {
    find_stack();
  }
  // On a coroutine's stack, whose bounds are unknown, every read goes through the kernel.
  readable_from_ = registers.sp >= stack_low_ ? registers.sp : stack_high_;
}

Backtrace Unwinder::backtrace(size_t depth) {
  Registers registers{};
  processor::capture(registers);
  start_at(registers);
  return walk(registers, depth);
}

[[gnu::noinline]] uint64_t Unwinder::signature(size_t depth) {
  Registers registers{};
  processor::capture(registers);
  start_at(registers);
  // The cache's key must cover the frame pointer. Asking for the frame's address forces the
  // compiler to keep that address in the frame pointer register.
  const auto frame = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  UnwindCache::Position position{mix(mix(registers.sp, frame << 16U), stack_high_ + depth)};
  if (const uint64_t known = cache_.find(position)) [[likely]] {
    return known;
  }
  const uint64_t signature = walk(registers, depth).signature();
  if (inputs_.is_repeatable) cache_.add(position, inputs_.words, signature);
  return signature;
}

uint64_t Backtrace::signature() const {
  uint64_t hash = 1;
  for (const Registers& frame : frames) hash = mix(hash, frame.pc);
  return hash | 1U;
}

Backtrace Unwinder::walk(Registers registers, size_t depth) {
  inputs_.words.clear();
  inputs_.sources = {};
  inputs_.is_repeatable = true;
  size_t count = 0;
  while (count < depth) {
    const FrameRule& rule = rule_for(registers.pc);
    const bool is_ordinary = rule.kind == FrameRule::Kind::kOrdinary;
    if (!is_ordinary || !step(rule, registers) || registers.pc == 0) {
      const bool is_whole = rule.kind == FrameRule::Kind::kOutermost || registers.pc == 0;
      return {{frames_.data(), count}, !is_whole};
    }
    if (!is_recorder_code(registers.pc)) frames_[count++] = registers;
  }
  return {{frames_.data(), count}, true};
}

}  // namespace xfertrace
