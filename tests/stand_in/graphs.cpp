#include <algorithm>

#include "machine.h"

using namespace stand_in;

struct CUgraphExec_st : CUgraph_st {};

namespace {

CUgraphNode new_node(const CUgraphNode_st& like) {
  static uint64_t last_id = 0;
  auto* node = new CUgraphNode_st(like);
  node->id = ++last_id;
  return node;
}

// As on a real device, a child graph's nodes run under other ids than their clones had.
void flatten(CUgraph graph, bool is_child, std::vector<CUgraphNode>& into) {
  for (CUgraphNode node : graph->nodes) {
    if (node->child != nullptr) {
      flatten(node->child, true, into);
      continue;
    }
    CUgraphNode clone = new_node(*node);
    clone->original = node;
    if (machine().listener.on_clone != nullptr) machine().listener.on_clone(node, clone);
    into.push_back(is_child ? new_node(*clone) : clone);
  }
}

CUgraphNode clone_of(CUgraphExec executable, CUgraphNode original) {
  return *std::find_if(executable->nodes.begin(), executable->nodes.end(),
                       [original](CUgraphNode node) { return node->original == original; });
}

}  // namespace

CUresult cuGraphCreate(CUgraph* graph, unsigned) {
  *graph = new CUgraph_st();
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture_v2(CUstream stream, CUstreamCaptureMode) {
  return cuGraphCreate(&stream->capture, 0);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  *graph = stream->capture;
  stream->capture = nullptr;
  return CUDA_SUCCESS;
}

CUresult cuGraphAddMemcpyNode(CUgraphNode* node, CUgraph graph, const CUgraphNode*, size_t,
                              const CUDA_MEMCPY3D* copy, CUcontext) {
  graph->nodes.push_back(*node = new_node({0, *copy}));
  return CUDA_SUCCESS;
}

CUresult cuGraphAddChildGraphNode(CUgraphNode* node, CUgraph graph, const CUgraphNode*, size_t,
                                  CUgraph child) {
  graph->nodes.push_back(*node = new_node({0, {}, child}));
  return CUDA_SUCCESS;
}

// This supports only the kinds of node that do no work on the stand-in.
CUresult cuGraphAddNode_v2(CUgraphNode* node, CUgraph graph, const CUgraphNode*,
                           const CUgraphEdgeData*, size_t, CUgraphNodeParams* parameters) {
  if (graph == nullptr || parameters == nullptr) return CUDA_ERROR_INVALID_VALUE;
  graph->nodes.push_back(*node = new_node({.enabled = false, .type = parameters->type}));
  return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode* nodes, size_t* count) {
  if (nodes != nullptr) std::copy(graph->nodes.begin(), graph->nodes.end(), nodes);
  *count = graph->nodes.size();
  return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType* type) {
  *type = node->child != nullptr ? CU_GRAPH_NODE_TYPE_GRAPH : node->type;
  return CUDA_SUCCESS;
}

CUresult cuGraphMemcpyNodeGetParams(CUgraphNode node, CUDA_MEMCPY3D* copy) {
  *copy = node->copy;
  return CUDA_SUCCESS;
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph* child) {
  *child = node->child;
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph, unsigned long long) {
  *executable = new CUgraphExec_st();
  flatten(graph, false, (*executable)->nodes);
  return CUDA_SUCCESS;
}

CUresult cuGraphExecUpdate_v2(CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo*) {
  for (size_t i = 0; i < graph->nodes.size(); ++i)
    executable->nodes[i]->copy = graph->nodes[i]->copy;
  return CUDA_SUCCESS;
}

CUresult cuGraphExecMemcpyNodeSetParams(CUgraphExec executable, CUgraphNode node,
                                        const CUDA_MEMCPY3D* copy, CUcontext) {
  clone_of(executable, node)->copy = *copy;
  return CUDA_SUCCESS;
}

CUresult cuGraphNodeSetEnabled(CUgraphExec executable, CUgraphNode node, unsigned enabled) {
  clone_of(executable, node)->enabled = enabled != 0;
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
  std::vector<Work> works;
  for (CUgraphNode node : executable->nodes) {
    if (node->enabled) works.emplace_back(copy_work(node->copy)).node = node->id;
  }
  return submit(stream, works);
}
