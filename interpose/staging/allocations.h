// A Python thread's last large allocations by NumPy and PyTorch, and its time in GPU calls.
// temporaries.h tells from these which memory only served a copy.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "origin/python_stack.h"
#include "python/arguments.h"
#include "record/events.h"
#include "record/window.h"

namespace xfertrace::staging {

// A thread's totals at some moment.
struct Moment {
  uint64_t time = 0;
  uint64_t time_in_gpu_calls = 0;
  // Its copies and launches.
  uint64_t work = 0;
};

struct Allocation {
  uint64_t address = 0;
  uint64_t bytes = 0;
  // Identifies the Python frames that it was made in.
  uint64_t place = 0;
  Moment made{};
  // Those same frames have freed it. A library does that before the upload if it bounces the
  // temporary.
  bool is_freed = false;
  // Like `place`, but without the frames of JAX's own code.
  uint64_t place_outside_jax = 0;
  // When the thread next allocated or asked JAX's plugin for something, if it has.
  uint64_t end = 0;
  // The innermost frame's code object and instruction.
  uintptr_t code = 0;
  uint32_t instruction = 0;
  // The array that it was packed or converted from, if that was seen.
  std::optional<python::Argument> original{};
};

// The allocation that the thread last copied from or into, until it is freed.
struct Temporary {
  uint64_t address = 0;
  uint64_t place = 0;
  bool is_of_download = false;
  event::Staging staging{};
  // The staging before the upload is recorded elsewhere.
  bool lacks_only_release = false;
};

struct Temporaries {
  // The newest comes first. One call can make several, as when it both packs and converts.
  std::array<Allocation, 16> allocations{};
  Temporary in_use;
  uint64_t time_in_gpu_calls = 0, work = 0;
  uint64_t gpu_call_start = 0, gpu_call_end = 0, last_work_end = 0, pinning_end = 0;
  PythonStack stack;
  GapDetector gap;
};

// Whether this thread's allocations are followed, and whether `address` is one that may be a
// temporary. They allocate nothing.
bool follows_allocations();
bool may_be_temporary(uint64_t address);

void note_allocation(uint64_t address, uint64_t bytes, uint64_t start);
// The `free` of such an address, which began at `start` and has just ended.
void note_release(uint64_t address, uint64_t start);

// These two go around each GPU call of a Python program, whose time is no part of any staging.
void begin_gpu_call();
void end_gpu_call(CallKind kind);

struct Span {
  uint64_t start;
  uint64_t end;
};

// JAX converts all arrays of a call before it uploads any, in Python code of its own. If it made
// this memory during the same call of the program's, this returns when, and forgets the memory.
std::optional<Span> take_conversion_by_jax(uint64_t address, uint64_t bytes);

// In `x.contiguous().float()`, the second call's argument is itself a temporary.
python::Argument original_of(const Temporaries& own, const python::Argument& argument);

}  // namespace xfertrace::staging
