// CUDA device times. This folder is the only code that knows CUPTI.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <unordered_map>

#include "loader/invocation.h"

namespace xfertrace::cupti {

// Begins to record device times, or notes in the trace why it cannot. Only the first call counts.
void start();

// Before each recorded call.
void prepare_call();

// The id that the device's records have for this thread's call since then; 0 if there is none.
uint64_t correlation();

// For a copy that got no such id. If that is because CUPTI does not know the call, the trace says
// so.
void explain_lack_of_id(const Hook& hook);

// Writes the records of finished work. It does not wait for the device.
void flush();

// Once the process is exiting, nothing else would.
void flush_if_exiting();

// With sampled timing, says whether the copies made in its life get records. Another thread's wish
// for them wins.
class CopyTiming {
 public:
  explicit CopyTiming(bool is_wanted);
  CopyTiming(const CopyTiming&) = delete;
  CopyTiming& operator=(const CopyTiming&) = delete;
  ~CopyTiming();

 private:
  bool is_wanted_;
};

// CUPTI serves one client, so the program's own profiler gets it for the rest of the run. `claim`
// is that profiler's call.
void hand_over(Invocation& claim);

// Instantiating a graph clones its nodes, and the device's records name the clones. While one of
// these lives, it learns the clones that its thread makes.
class NodeClones {
 public:
  NodeClones();
  NodeClones(const NodeClones&) = delete;
  NodeClones& operator=(const NodeClones&) = delete;
  ~NodeClones();

  // 0 if unknown.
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
