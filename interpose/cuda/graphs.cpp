#include "cuda/graphs.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "base/locals.h"
#include "cuda/copy_parameters.h"
#include "cuda/cuda_call.h"
#include "cuda/driver.h"
#include "cuda/node_origins.h"
#include "cuda/streams.h"
#include "device_times.h"
#include "graph_launches.h"
#include "origin/stacks.h"
#include "record/writer.h"

namespace xfertrace::cuda {
namespace {

struct CopyNode {
  // The handles of the child-graph nodes that enclose this node, outermost first, and then its own.
  // They are those of the graph that was instantiated.
  std::vector<CUgraphNode> path;
  event::Copy copy;
  bool enabled = true;
};

using CopyNodes = std::vector<CopyNode>;

struct Executables {
  std::mutex mutex;
  std::unordered_map<CUgraphExec, CopyNodes> nodes;
};

template <class Action>
void with_nodes(CUgraphExec executable, const Action& action) {
  Executables& executables = ProcessLocal<Executables>::get();
  const std::lock_guard lock(executables.mutex);
  action(executables.nodes[executable]);
}

// A graph stores every copy as a 3D one, so a copy of a single row is turned back into a plain
// range.
event::Copy node_copy(const CUDA_MEMCPY3D& parameters) {
  event::Copy copy = copy_of(parameters);
  // A node uses its host memory when it runs, after the launch has returned, even if that memory is
  // pageable.
  copy.host_use = HostUse::kAfterReturn;
  if (copy.shape[1] == 1 && copy.shape[2] == 1) {
    copy.shape = {};
    copy.source.pitch = copy.source.slice_pitch = copy.target.pitch = copy.target.slice_pitch = 0;
  }
  return copy;
}

std::vector<CUgraphNode> nodes_of(CUgraph graph) {
  size_t count = 0;
  if (driver::graph_nodes(graph, nullptr, &count) != CUDA_SUCCESS || count == 0) return {};
  std::vector<CUgraphNode> nodes(count);
  if (driver::graph_nodes(graph, nodes.data(), &count) != CUDA_SUCCESS) return {};
  return nodes;
}

// Collects the copy nodes of a graph and its child graphs. The driver does not give out the body of
// a conditional node, so the copies in one appear only as device records without a call.
void collect_copies(CUgraph graph, std::vector<CUgraphNode>& path, CopyNodes& into) {
  for (CUgraphNode node : nodes_of(graph)) {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    driver::node_type(node, &type);
    path.push_back(node);
    CUDA_MEMCPY3D parameters{};
    CUgraph child = nullptr;
    if (type == CU_GRAPH_NODE_TYPE_MEMCPY &&
        driver::copy_node_parameters(node, &parameters) == CUDA_SUCCESS) {
      event::Copy& copy = into.emplace_back(CopyNode{path, node_copy(parameters)}).copy;
      copy.node_stack = node_origin(copy);
    } else if (type == CU_GRAPH_NODE_TYPE_GRAPH &&
               driver::child_graph(node, &child) == CUDA_SUCCESS) {
      collect_copies(child, path, into);
    } else if (const int number = type;
               number == kMemcpyBatchNode || number == kFabricCopyBatchNode) {
      emit(event::Loss{pb::Loss::Kind::BATCH_NODES});
    }
    path.pop_back();
  }
}

CopyNodes copies_in(CUgraph graph) {
  std::vector<CUgraphNode> path;
  CopyNodes copies;
  collect_copies(graph, path, copies);
  return copies;
}

// Gives new parameters to the copies at or under `top`, or to all if that is null. An update keeps
// the topology, so old and new pair up in order.
void replace_copies(CUgraphExec executable, CUgraphNode top, const CopyNodes& replacements) {
  with_nodes(executable, [&](CopyNodes& nodes) {
    auto next = replacements.begin();
    for (CopyNode& node : nodes) {
      const bool is_chosen =
          top == nullptr || std::count(node.path.begin(), node.path.end(), top) > 0;
      if (!is_chosen || next == replacements.end()) continue;
      const uint64_t id = node.copy.graph_node;
      node.copy = (next++)->copy;
      node.copy.graph_node = id;
    }
  });
}

}  // namespace

void instantiate_graph(Invocation& invocation, CUgraphExec* executable, CUgraph graph) {
  cupti::NodeClones clones;
  const cupti::Timer timer(CallKind::GRAPH, DeviceTiming::kThisCall);
  const CudaCall made(invocation, call_of(CallKind::STARTUP));
  if (!made.succeeded()) return;
  CopyNodes copies = copies_in(graph);
  for (CopyNode& node : copies) node.copy.graph_node = clones.id_of(node.path.back());
  with_nodes(*executable, [&](CopyNodes& nodes) { nodes = std::move(copies); });
}

void update_graph(Invocation& invocation, CUgraphExec executable, CUgraph graph) {
  if (invocation.forward() == CUDA_SUCCESS) replace_copies(executable, nullptr, copies_in(graph));
}

void update_copy_node(Invocation& invocation, CUgraphExec executable, CUgraphNode node,
                      const CUDA_MEMCPY3D* parameters, CUcontext /*context*/) {
  if (invocation.forward() != CUDA_SUCCESS) return;
  event::Copy copy = node_copy(*parameters);
  copy.node_stack = capture_stack().id();
  replace_copies(executable, node, {CopyNode{{}, copy}});
}

void update_child_graph(Invocation& invocation, CUgraphExec executable, CUgraphNode node,
                        CUgraph child) {
  if (invocation.forward() == CUDA_SUCCESS) replace_copies(executable, node, copies_in(child));
}

void update_node(Invocation& invocation, CUgraphExec executable, CUgraphNode node,
                 const CUgraphNodeParams* parameters) {
  if (parameters == nullptr) return;
  if (parameters->type == CU_GRAPH_NODE_TYPE_MEMCPY) {
    update_copy_node(invocation, executable, node, &parameters->memcpy.copyParams, nullptr);
  } else if (parameters->type == CU_GRAPH_NODE_TYPE_GRAPH) {
    update_child_graph(invocation, executable, node, parameters->graph.graph);
  }
}

void enable_node(Invocation& invocation, CUgraphExec executable, CUgraphNode node,
                 unsigned enabled) {
  if (invocation.forward() != CUDA_SUCCESS) return;
  with_nodes(executable, [&](CopyNodes& nodes) {
    for (CopyNode& known : nodes) {
      if (known.path.back() == node) known.enabled = enabled != 0;
    }
  });
}

void launch_graph(Invocation& invocation, CUgraphExec executable, CUstream stream) {
  if (is_capturing(invocation, stream)) return;
  std::vector<event::Copy> copies;
  with_nodes(executable, [&](const CopyNodes& nodes) {
    for (const CopyNode& node : nodes) {
      if (node.enabled) copies.push_back(node.copy);
    }
  });
  event::Call call = call_on(invocation, CallKind::GRAPH, stream);
  call.copies = copies;
  const CudaCall made(invocation, call);
  if (made.was_timed()) cupti::note_graph_launch(executable, cupti::correlation());
}

void destroy_executable(Invocation& /*invocation*/, CUgraphExec executable) {
  Executables& executables = ProcessLocal<Executables>::get();
  const std::lock_guard lock(executables.mutex);
  executables.nodes.erase(executable);
}

}  // namespace xfertrace::cuda
