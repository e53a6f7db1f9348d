#include "origin/stacks.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>
#include <utility>

#include "base/hash.h"
#include "linker/real_symbols.h"
#include "origin/modules.h"
#include "origin/python_interpreter.h"
#include "origin/python_stack.h"
#include "record/live_names.h"

namespace xfertrace {
namespace {

struct AllStacks {
  std::mutex mutex;
  std::unordered_map<uint64_t, KnownStack> by_hash;
};

struct RecentStack {
  uint64_t hash;
  KnownStack* stack;
};

struct ThreadStacks {
  Unwinder unwinder;
  PythonStack python;
  std::span<const PythonFrame> python_frames;
  std::unordered_map<uint64_t, KnownStack*> by_hash;
  std::array<RecentStack, 1024> recent{};
  uint64_t dlcloses = 0;
  uint64_t unloads = 0;
};

// Stacks are identified by module ids and offsets within the modules. A stack therefore keeps its
// id when the threads' caches are cleared because some other library was unloaded.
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
  if (is_new) emit_definition(record);
  return entry->second;
}

void forget_unloaded_code(ThreadStacks& mine) {
  mine.dlcloses = dlclose_count;
  const uint64_t unloads = loaded_modules()->unloads();
  if (unloads == std::exchange(mine.unloads, unloads)) return;
  mine.unwinder.forget_rules();
  mine.by_hash.clear();
  mine.recent = {};
}

KnownStack& stack_of(uint64_t signature, ThreadStacks& mine, const auto& get_backtrace) {
  const std::span<const PythonFrame> python = mine.python_frames;
  const uint64_t hash = python.empty() ? signature : mix(signature, place_of(python));
  RecentStack& recent = mine.recent[hash % mine.recent.size()];
  if (recent.hash != hash || recent.stack == nullptr) [[unlikely]] {
    KnownStack*& stack = mine.by_hash[hash];
    if (stack == nullptr) stack = &define(get_backtrace(), python);
    recent = {hash, stack};
  }
  return *recent.stack;
}

size_t depth_for(Shorten shorten, const ThreadStacks& mine) {
  // This reaches past CUDA's runtime to the line of an extension that launches its own kernel.
  constexpr size_t kInnermostFrames = 8;
  const bool is_short = shorten == Shorten::kInPythonProcess
                            ? python_interpreter().is_layout_verified.load()
                            : shorten == Shorten::kWithPythonFrames && !mine.python_frames.empty();
  return is_short ? kInnermostFrames : Unwinder::kMostFrames;
}

}  // namespace

// A free slot holds 0, so the lowest bit of each stored hash is set.
bool KnownStack::is_marked_searched(uint64_t buffer) const {
  return std::ranges::any_of(searched_, [buffer](const std::atomic<uint64_t>& slot) {
    return slot.load(std::memory_order_relaxed) == (buffer | 1U);
  });
}

bool KnownStack::mark_searched(uint64_t buffer) {
  for (std::atomic<uint64_t>& slot : searched_) {
    uint64_t seen = slot.load(std::memory_order_relaxed);
    if (seen == 0 && slot.compare_exchange_strong(seen, buffer | 1U)) return true;
    if (seen == (buffer | 1U)) break;
  }
  return false;
}

KnownStack& capture_stack(Shorten shorten) {
  ThreadStacks& mine = ThreadLocal<ThreadStacks>::get();
  if (mine.dlcloses != dlclose_count.load(std::memory_order_relaxed)) [[unlikely]] {
    forget_unloaded_code(mine);
  }
  mine.python_frames = mine.python.capture();
  const size_t depth = depth_for(shorten, mine);
  return stack_of(mine.unwinder.signature(depth), mine,
                  [&mine, depth] { return mine.unwinder.backtrace(depth); });
}

std::span<const PythonFrame> captured_python_frames() {
  return ThreadLocal<ThreadStacks>::get().python_frames;
}

Origin with_registers(KnownStack& stack) {
  return {&stack, ThreadLocal<ThreadStacks>::get().unwinder.backtrace()};
}

Origin outer_origin(const Origin& origin, size_t frames) {
  const Backtrace outer{origin.backtrace.frames.subspan(frames), origin.backtrace.truncated};
  ThreadStacks& mine = ThreadLocal<ThreadStacks>::get();
  mine.python_frames = mine.python.capture();
  return {&stack_of(outer.signature(), mine, [&] { return outer; }), outer};
}

}  // namespace xfertrace
