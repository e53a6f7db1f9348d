// When kernel records are turned off, a graph keeps the instrumentation of its last launch. Its
// later launches then overwrite the end times of that launch's kernels, until CUPTI has delivered
// their records. This tells which records that may have happened to.
#pragma once

#include <cuda.h>

#include <cstdint>

namespace xfertrace::cupti {

// For a launch that was made with kernel records on.
void note_graph_launch(CUgraphExec graph, uint64_t correlation);

// Call this when kernel records have gone off. Returns whether a graph was launched while they
// were on.
bool note_end_of_kernel_records();

// For a graph's kernel, whose record says that it ended at `end`.
bool may_be_overwritten(uint64_t correlation, uint64_t end);

}  // namespace xfertrace::cupti
