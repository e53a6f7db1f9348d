// Links a thread's host copies into and out of pinned memory to its uploads and downloads.
#pragma once

#include <vector>

#include "evidence/host_side.h"
#include "record/events.h"

namespace xfertrace::staging {

// A `memcpy` or a read of a file that has just ended. The source of a read is 0.
struct HostCopy {
  uint64_t target;
  uint64_t source;
  uint64_t bytes;
  uint64_t start;
  uint64_t end;
};

// Whether a host copy is worth timing and passing to note_host_copy(). It allocates nothing.
bool may_be_bounce(uint64_t target, uint64_t source);

void note_host_copy(const HostCopy& copy);

// Returns the pieces by which this thread filled the upload's memory. They have no `call` yet.
std::vector<event::Staging> take_pieces_of_upload(const HostSide& host);

// Later host copies out of the download's memory are then recorded as its staging, unless the
// program has changed that memory since the download was done.
void note_download(const HostSide& host, uint64_t call, bool is_done);

// This thread has waited for the device, which may have completed its downloads.
void note_wait();

}  // namespace xfertrace::staging
