// Which OpenACC directive a thread is in, and what its copies are for.
#pragma once

#include <string_view>

#include "directives/execution.h"

namespace xfertrace::directives {

// The stack frame that called libgomp. No hook runs when that call returns, so a directive counts
// as active for as long as this pc and sp are still found on the stack.
struct Caller {
  uintptr_t pc = 0;
  uintptr_t sp = 0;
  // The real libgomp function, if the program may have reached it by a tail call. Otherwise null.
  const void* jumped_to = nullptr;
};

// These two are called when a program that GCC compiled calls libgomp.
void begin_directive(Construct construct, const MapList& list, std::vector<bool>& is_present,
                     Caller caller);
void end_data_region(Caller caller);

// Called by runtimes, such as NVHPC's, that announce each transfer through the profiling interface.
void begin_announced(std::string_view variable, std::string_view file, std::string_view function,
                     uint32_t line);

// Ends a directive of either kind. GCC's also end when is_in_directive() no longer finds their
// caller.
void end_directive();

// Whether the present call serves a directive. Call it before the real function runs.
bool is_in_directive(KnownStack& stack);

void note_allocation(uintptr_t address, size_t bytes);

// Notes in a copy which directive and variables it serves. is_in_directive() must have returned
// true.
void attribute(event::Copy& copy);

}  // namespace xfertrace::directives
