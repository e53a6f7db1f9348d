#include "cuda/node_origins.h"

#include <map>
#include <mutex>

#include "base/locals.h"
#include "cuda/copy_parameters.h"
#include "origin/stacks.h"

namespace xfertrace::cuda {
namespace {

using Key = std::array<uint64_t, 5>;

// Limits the memory for a program that keeps capturing graphs. The copy of a forgotten node is
// attributed to the place where its graph is launched.
constexpr size_t kMostOrigins = size_t{1} << 16U;

struct Origins {
  std::mutex mutex;
  std::map<Key, uint32_t> stacks;
};

Key key_of(const event::Copy& copy) {
  return {copy.source.address, copy.source.memory, copy.target.address, copy.target.memory,
          copy.bytes};
}

}  // namespace

void remember_node_origin(const event::Copy& copy) {
  const uint32_t stack = capture_stack().id();
  Origins& origins = ProcessLocal<Origins>::get();
  const std::lock_guard lock(origins.mutex);
  if (origins.stacks.size() == kMostOrigins) origins.stacks.clear();
  uint32_t& known = origins.stacks.try_emplace(key_of(copy), stack).first->second;
  if (known != stack) known = 0;
}

uint32_t node_origin(const event::Copy& copy) {
  Origins& origins = ProcessLocal<Origins>::get();
  const std::lock_guard lock(origins.mutex);
  const auto found = origins.stacks.find(key_of(copy));
  return found != origins.stacks.end() ? found->second : 0;
}

void set_copy_node(Invocation& invocation, CUgraphNode /*node*/, const CUDA_MEMCPY3D* parameters) {
  if (invocation.forward() == CUDA_SUCCESS) remember_node_origin(copy_of(*parameters));
}

void set_node(Invocation& invocation, CUgraphNode node, const CUgraphNodeParams* parameters) {
  if (parameters == nullptr || parameters->type != CU_GRAPH_NODE_TYPE_MEMCPY) return;
  set_copy_node(invocation, node, &parameters->memcpy.copyParams);
}

void add_copy_node(Invocation& invocation, CUgraphNode* /*node*/, CUgraph /*graph*/,
                   const CUgraphNode* /*after*/, size_t /*count*/, const CUDA_MEMCPY3D* parameters,
                   CUcontext /*context*/) {
  set_copy_node(invocation, nullptr, parameters);
}

}  // namespace xfertrace::cuda
