// The state of the stand-in CUDA driver: two devices that move no data, but keep time.
#pragma once

// Declares every variant under its own name.
#define __CUDA_API_VERSION_INTERNAL  // NOLINT(bugprone-reserved-identifier)
#include <cuda.h>

#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace stand_in {

struct Work {
  enum class Kind { kCopy, kFill, kKernel };

  Kind kind;
  uint64_t duration;
  uint64_t bytes = 0;
  // A device's number, or -1 for the host.
  int source = -1;
  int target = -1;
  uint64_t node = 0;
  uint32_t correlation = 0;
  uint64_t start = 0;
  std::array<int, 3> grid{};
};

// The callbacks through which the stand-in driver tells the stand-in CUPTI of calls and work.
struct Listener {
  void (*on_call)(uint32_t correlation, const Work& first);
  void (*on_work)(const Work& work);
  void (*on_clone)(CUgraphNode original, CUgraphNode clone);
};

struct Block {
  size_t bytes;
  CUmemorytype type;
  int device;
};

struct Machine {
  std::recursive_mutex mutex;
  std::map<CUdeviceptr, Block> blocks;
  // Of variables in device code, by their addresses. They are the only data that a copy moves.
  std::map<CUdeviceptr, std::string> initial_values;
  CUdeviceptr next_address = 0x7000'0000'0000;
  Listener listener{};
  // The CUPTI library that is attached to the driver. A real driver also serves only one.
  const void* profiler = nullptr;
  uint32_t correlation = 0;
};

Machine& machine();
inline thread_local int current_device = -1;
// Set while a per-thread variant runs.
inline thread_local bool per_thread = false;

// On the wall clock, as CUPTI's times are.
uint64_t time_now();

const Block* block_at(CUdeviceptr address);

Work copy_work(const CUDA_MEMCPY3D& copy);

// Queues work as one call. A blocking call returns when it is done.
CUresult submit(CUstream handle, std::vector<Work> works, bool blocking = false);

}  // namespace stand_in

struct CUgraphNode_st {
  uint64_t id;
  CUDA_MEMCPY3D copy;
  CUgraph child = nullptr;
  CUgraphNode original = nullptr;
  bool enabled = true;
  CUgraphNodeType type = CU_GRAPH_NODE_TYPE_MEMCPY;
};

struct CUgraph_st {
  std::vector<CUgraphNode> nodes;
};

struct CUstream_st {
  bool blocking = true;
  uint64_t busy_until = 0;
  CUgraph capture = nullptr;
};
