// The transfers that the program has asked a PJRT plugin for, and which of the plugin's host copies
// and driver calls belong to each.
#pragma once

#include <memory>

#include "origin/stacks.h"
#include "pjrt/api.h"
#include "python/layout.h"
#include "record/events.h"
#include "staging/bounces.h"

namespace xfertrace::pjrt {

// A plugin could also make the copy at once, on the thread that asks for it.
inline thread_local constinit bool is_in_request = false;

// Each returns a number for the transfer, or 0 if it is not followed.
uint64_t request_upload(const python::Layout& layout, ElementType type);
uint64_t request_download(uint64_t target, uint64_t bytes);
// The transfer has failed, or is a download that is done.
void end_transfer(uint64_t number);

// Returns whether the host copy was between a transfer's array and a pinned buffer.
bool claim_host_copy(const staging::HostCopy& copy);

struct Transfer;

// Returns the transfer that the call is about to make, if any. This thread has captured its stack.
std::shared_ptr<Transfer> claim_call(const event::Call& call);
// The stack that asked for it.
KnownStack& stack_of(const Transfer& transfer);
// Records its staging and its inspection, now that its call has an id.
void record_transfer(Transfer& transfer, uint64_t call);

}  // namespace xfertrace::pjrt
