// Which directive of OpenACC or OpenMP a thread is in, and what its copies are for.
#pragma once

#include <string_view>

#include "directives/execution.h"

namespace xfertrace::directives {

// The stack frame that called the runtime. No hook runs when that call returns, so a directive
// counts as active for as long as this pc and sp are still found on the stack.
struct Caller {
  uintptr_t pc = 0;
  uintptr_t sp = 0;
};

void begin_directive(Construct construct, const LlvmList& list, Caller caller);
void begin_directive(Construct construct, const GccList& list, std::vector<bool>& is_present,
                     Caller caller);
// libgomp is given no list at the end of a data region. `real` is the function that ends it.
void end_data_region(Caller caller, const void* real);

// Defines the directive that has just begun in the trace. Otherwise its first copy or allocation
// does so. Call it from the directive's hook.
void describe_directive();

// Called by runtimes, such as NVHPC's, that announce each transfer through the profiling interface.
void begin_announced(std::string_view variable, std::string_view file, std::string_view function,
                     uint32_t line);

// Ends a directive of any kind. One with a caller also ends when is_in_directive() no longer finds
// that.
void end_directive();

// Whether the present call copies or allocates for a directive. Call it before the real function
// runs.
bool is_in_directive(CallKind kind, KnownStack& stack);

void note_allocation(uintptr_t address, size_t bytes);

// Notes in a copy which directive and variables it serves. is_in_directive() must have returned
// true.
void attribute(event::Copy& copy);

}  // namespace xfertrace::directives
