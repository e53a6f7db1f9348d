#include "origin/stacks.h"

#include <mutex>
#include <unordered_map>
#include <utility>

#include "origin/modules.h"
#include "record/writer.h"

namespace xfertrace {
namespace {

struct AllStacks {
  std::mutex mutex;
  std::unordered_map<uint64_t, KnownStack> by_hash;
};

struct ThreadStacks {
  Unwinder unwinder;
  std::unordered_map<uint64_t, KnownStack*> by_hash;
  uint64_t dlcloses = 0;
  uint64_t unloads = 0;
};

uint64_t mix(uint64_t hash, uint64_t value) {
  const __uint128_t product = __uint128_t{hash ^ value} * 0x9E3779B97F4A7C15U;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64U);
}

// Looked up by module and address, so that a stack keeps its id however often libraries come and
// go.
KnownStack& define(const Backtrace& backtrace) {
  const auto modules = loaded_modules();
  event::Stack record{.truncated = backtrace.truncated};
  uint64_t hash = 1;
  for (const processor::Registers& frame : backtrace.frames) {
    const Module* module = modules->find(frame.pc - 1);
    record.modules.push_back(module != nullptr ? module->id : 0);
    record.addresses.push_back(frame.pc - (module != nullptr ? module->bias : 0));
    hash = mix(mix(hash, record.modules.back()), record.addresses.back());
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
  KnownStack*& stack = mine.by_hash[hash];
  if (stack == nullptr) [[unlikely]] {
    stack = &define(backtrace);
  }
  return {stack, backtrace};
}

}  // namespace xfertrace
