#pragma once

#include <cstdint>

#include "record/events.h"

namespace xfertrace {

// Follows what the program does on the host around one call: it records a copy's staging, and has
// the Python objects behind it inspected. XFERTRACE_INSPECT=0 switches all of that off. Make one
// before any of the recorder's own work on the call, so that this does not count as staging.
class HostWork {
 public:
  explicit HostWork(CallKind kind);
  HostWork(const HostWork&) = delete;
  HostWork& operator=(const HostWork&) = delete;
  ~HostWork();

  // For a call that has succeeded and is in the trace.
  void follow(const event::Call& call, uint64_t id) const;
  // For a call outside a window: the next window's first copy may need the hooks already.
  void prepare_for_window() const;

 private:
  CallKind kind_;
  bool has_python_;
};

}  // namespace xfertrace
