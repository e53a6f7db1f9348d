// Commands whose device times are not yet known. They are read at later calls of the program's own:
// event callbacks would cost several times as much, and waiting would change its timing.
#pragma once

#include <CL/cl.h>

#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

#include "opencl/device_clock.h"
#include "record/events.h"

namespace xfertrace::opencl {

struct PendingCommand {
  cl_event event;  // one reference to it is ours
  uint64_t call;
  uint64_t call_start;
  uint64_t call_end;
  DeviceClock* clock;
  pb::DeviceWork::Kind kind;
  Direction direction;
  bool is_in_order;
};

// One queue's pending commands.
class PendingCommands {
 public:
  void add(const PendingCommand& command);

  // Records and releases the finished ones. It gives up after `patience` that are not, so that a
  // backlog is not polled at every call.
  void collect(size_t most_unfinished = 16);
  static void collect_all();

  [[nodiscard]] bool holds(cl_event event);

 private:
  // Asking NVIDIA's driver about a command that is still under way is slow.
  static constexpr size_t kCollectEvery = 256;

  std::mutex mutex_;
  std::vector<PendingCommand> commands_;
  size_t collect_at_ = kCollectEvery;
  bool is_listed_ = false;
};

}  // namespace xfertrace::opencl
