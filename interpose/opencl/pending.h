// Commands whose device times are not yet known. Their events are polled during the program's later
// calls and by the flusher. Event callbacks would cost several times as much, and waiting would
// change the program's timing.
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

  // Records and releases the finished commands. It stops at the first unfinished command of an
  // in-order queue, and otherwise after `most_unfinished` of them, so that a long queue is not
  // polled in full at every call.
  void collect(size_t most_unfinished = 16);
  static void collect_all();

  [[nodiscard]] bool holds(cl_event event);

 private:
  // add() polls only once this many commands are pending, because asking NVIDIA's driver about a
  // command that is still running is slow.
  static constexpr size_t kCollectEvery = 256;

  std::mutex mutex_;
  std::vector<PendingCommand> commands_;
  size_t collect_at_ = kCollectEvery;
  bool is_listed_ = false;
};

}  // namespace xfertrace::opencl
