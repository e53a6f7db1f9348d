// CUDA device times. This folder is the only code that knows CUPTI.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <unordered_map>

#include "loader/invocation.h"
#include "record/sampling.h"

namespace xfertrace::cupti {

// Begins to record device times, or notes in the trace why it cannot. Only the first call counts.
void start();

// Whether that has succeeded, and CUPTI has not been handed over since.
bool is_timing();

// Call this before each recorded call. It clears the thread's correlation id and readies a buffer.
void prepare_call();

// Returns the correlation id of the driver call that this thread has made since prepare_call(), or
// 0 if there is none. The device's records of that call's work have the same id.
uint64_t correlation();

// Call this for a copy that got no correlation id. If the cause is that CUPTI is older than the
// function, it says so in the trace.
void explain_lack_of_id(const Hook& hook);

// Writes the records of finished work. It does not wait for the device.
void flush();

// Flushes only if our exit handler has already run, since no later flush would come then.
void flush_if_exiting();

// This must exist during each call that queues work, and makes CUPTI record that or not.
class Timer {
 public:
  Timer(CallKind kind, DeviceTiming timing);
  Timer(const Timer&) = delete;
  Timer& operator=(const Timer&) = delete;
  ~Timer();

 private:
  bool holds_copies_;
  bool holds_kernels_;
};

// CUPTI serves only one client, so this gives it to the program's own profiler for the rest of the
// run. `claim` is the CUPTI call that the profiler is making.
void hand_over(Invocation& claim);

// Instantiating a graph clones its nodes, and the device's records have the ids of the clones.
// While this object exists, it collects the clones that its thread makes.
class NodeClones {
 public:
  NodeClones();
  NodeClones(const NodeClones&) = delete;
  NodeClones& operator=(const NodeClones&) = delete;
  ~NodeClones();

  // Returns the id of the node's final clone, or 0 if it is unknown.
  [[nodiscard]] uint64_t id_of(CUgraphNode original) const;

  static void add(CUgraphNode original, CUgraphNode clone, uint64_t id);

 private:
  struct Clone {
    CUgraphNode node;
    uint64_t id;
  };

  std::unordered_map<CUgraphNode, Clone> clones_;
};

}  // namespace xfertrace::cupti
