#pragma once

#include <cstdint>

#include "call/host_work.h"
#include "call/provenance.h"
#include "loader/invocation.h"
#include "record/events.h"
#include "record/sampling.h"

namespace xfertrace {

// Records one call in three steps. The constructor writes the `Call`, run() calls the real
// function, and finish() writes the `Return`. Outside a window they write nothing, and only the
// memory that the call makes or frees is kept track of.
class TracedCall {
 public:
  TracedCall(Invocation& invocation, const event::Call& call);
  TracedCall(const TracedCall&) = delete;
  TracedCall& operator=(const TracedCall&) = delete;
  ~TracedCall();

  // For a call that can get a device time. It counts towards a sample, so call this only once.
  DeviceTiming choose_timing();

  // Calls the real function, timing it.
  intptr_t run();

  void finish(event::Return result);

  // Both record memory, and return its id. The first is for memory that the call only found.
  uint64_t note(event::Memory memory);
  uint64_t define(const event::Memory& memory);
  void release(uint64_t memory, uint64_t address, uint64_t bytes, bool is_handle = false);

  // Whether the call began in a window. It is then recorded in full, even if that closes.
  [[nodiscard]] bool is_recorded() const { return is_recorded_; }
  [[nodiscard]] uint64_t id() const { return id_; }
  // The times just before and just after the real function ran.
  [[nodiscard]] uint64_t start() const { return start_; }
  [[nodiscard]] uint64_t end() const { return end_; }

 private:
  void prepare_to_carry();
  void add_evidence(event::Return& result);

  Invocation& invocation_;
  event::Call call_;
  HostWork host_work_;
  Provenance provenance_;
  bool is_recorded_ = false;
  uint64_t id_ = 0;
  uint64_t start_ = 0;
  uint64_t end_ = 0;
  uint64_t hash_ = 0;
  uint64_t overhead_ = 0;
  uint64_t asleep_ = 0;
  event::Usage usage_;
};

}  // namespace xfertrace
