// Where each copy in a graph was captured or added. Cloning and nesting a graph give its nodes new
// handles, so a node is known by what it copies.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <tuple>

#include "loader/invocation.h"
#include "record/events.h"

namespace xfertrace::cuda {

// Notes that the present call puts `copy` into a graph.
void remember_node_origin(const event::Copy& copy);

// The stack of that call; 0 if there was none, or if several places made the same copy.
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
