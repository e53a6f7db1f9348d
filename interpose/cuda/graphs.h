// Executable graphs. Their copies happen at each launch, with the parameters then in force.
#pragma once

#include <cuda.h>

#include "loader/invocation.h"

namespace xfertrace::cuda {

void instantiate_graph(Invocation& invocation, CUgraphExec* executable, CUgraph graph);
void update_graph(Invocation& invocation, CUgraphExec executable, CUgraph graph);

// These two serve every version of their calls, which differ only in flags and error reporting.
void instantiate(Invocation& invocation, CUgraphExec* executable, CUgraph graph,
                 const auto&... /*rest*/) {
  instantiate_graph(invocation, executable, graph);
}
void update(Invocation& invocation, CUgraphExec executable, CUgraph graph,
            const auto&... /*rest*/) {
  update_graph(invocation, executable, graph);
}

void update_copy_node(Invocation& invocation, CUgraphExec executable, CUgraphNode node,
                      const CUDA_MEMCPY3D* parameters, CUcontext context);
void update_child_graph(Invocation& invocation, CUgraphExec executable, CUgraphNode node,
                        CUgraph child);
void update_node(Invocation& invocation, CUgraphExec executable, CUgraphNode node,
                 const CUgraphNodeParams* parameters);
void enable_node(Invocation& invocation, CUgraphExec executable, CUgraphNode node,
                 unsigned enabled);
void launch_graph(Invocation& invocation, CUgraphExec executable, CUstream stream);
void destroy_executable(Invocation& invocation, CUgraphExec executable);

}  // namespace xfertrace::cuda
