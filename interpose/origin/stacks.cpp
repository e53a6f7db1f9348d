#include "origin/stacks.h"

#include <mutex>
#include <unordered_map>
#include <utility>

#include "origin/hash.h"
#include "origin/modules.h"
#include "origin/python_stack.h"
#include "record/writer.h"

namespace xfertrace {
namespace {

struct AllStacks {
  std::mutex mutex;
  std::unordered_map<uint64_t, KnownStack> by_hash;
};

struct ThreadStacks {
  Unwinder unwinder;
  PythonStack python;
  std::unordered_map<uint64_t, KnownStack*> by_hash;
  uint64_t dlcloses = 0;
  uint64_t unloads = 0;
};

// Looked up by module and address, so that a stack keeps its id however often libraries come and
// go.
KnownStack& define(const Backtrace& backtrace, std::span<const PythonFrame> python) {
  const auto modules = loaded_modules();
  event::Stack record{.truncated = backtrace.truncated};
  uint64_t hash = 1;
  for (const processor::Registers& frame : backtrace.frames) {
    const Module* module = modules->find(frame.pc - 1);
    record.modules.push_back(module != nullptr ? module->id : 0);
    record.addresses.push_back(frame.pc - (module != nullptr ? module->bias : 0));
    hash = mix(mix(hash, record.modules.back()), record.addresses.back());
  }
  for (const PythonFrame& frame : python) {
    record.python_code.push_back(define_python_code(frame));
    record.python_instructions.push_back(frame.instruction);
    hash = mix(mix(hash, frame.code_key), frame.instruction);
  }
  AllStacks& all = ProcessLocal<AllStacks>::get();
  const std::lock_guard lock(all.mutex);
  record.id = static_cast<uint32_t>(all.by_hash.size() + 1);
  const auto [entry, is_new] = all.by_hash.try_emplace(hash, record.id);
  if (is_new) emit(record);
  return entry->second;
}

void forget_unloaded_code(ThreadStacks& mine) {
  mine.dlcloses = dlclose_count;
  const uint64_t unloads = loaded_modules()->unloads();
  if (unloads == std::exchange(mine.unloads, unloads)) return;
  mine.unwinder.forget_rules();
  mine.by_hash.clear();
}

}  // namespace

bool KnownStack::claim_search(uint64_t buffer) {
  if (searched_.back().load(std::memory_order_relaxed) != 0) return false;
  for (std::atomic<uint64_t>& slot : searched_) {
    uint64_t seen = slot.load(std::memory_order_relaxed);
    if (seen == 0 && slot.compare_exchange_strong(seen, buffer)) return true;
    if (seen == buffer) break;
  }
  return false;
}

Origin capture_origin() {
  ThreadStacks& mine = ThreadLocal<ThreadStacks>::get();
  if (mine.dlcloses != dlclose_count.load(std::memory_order_relaxed)) [[unlikely]] {
    forget_unloaded_code(mine);
  }
  const Backtrace backtrace = mine.unwinder.backtrace();
  uint64_t hash = 1;
  for (const processor::Registers& frame : backtrace.frames) hash = mix(hash, frame.pc);
  const std::span<const PythonFrame> python = mine.python.capture();
  for (const PythonFrame& frame : python) hash = mix(mix(hash, frame.code_key), frame.instruction);
  KnownStack*& stack = mine.by_hash[hash];
  if (stack == nullptr) [[unlikely]] {
    stack = &define(backtrace, python);
  }
  return {stack, backtrace};
}

}  // namespace xfertrace
