// Remembers the call stack at which each copy in a graph was captured or added. Cloning or nesting
// a graph gives its nodes new handles, so a node is identified by its addresses and size instead.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <tuple>

#include "loader/invocation.h"
#include "record/events.h"

namespace xfertrace::cuda {

// Notes that the present call puts `copy` into a graph.
void remember_node_origin(const event::Copy& copy);

// Returns the id of the stack that put `copy` into a graph. It is 0 if that is unknown, or if
// several stacks added the same copy.
uint32_t node_origin(const event::Copy& copy);

void set_copy_node(Invocation& invocation, CUgraphNode node, const CUDA_MEMCPY3D* parameters);
void set_node(Invocation& invocation, CUgraphNode node, const CUgraphNodeParams* parameters);
void add_copy_node(Invocation& invocation, CUgraphNode* node, CUgraph graph,
                   const CUgraphNode* after, size_t count, const CUDA_MEMCPY3D* parameters,
                   CUcontext context);

// The parameters come last in every version of cuGraphAddNode.
void add_node(Invocation& invocation, const auto&... arguments) {
  set_node(invocation, nullptr, std::get<sizeof...(arguments) - 1>(std::tie(arguments...)));
}

}  // namespace xfertrace::cuda
