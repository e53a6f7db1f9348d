#include "call/host_work.h"

#include <algorithm>
#include <atomic>

#include "evidence/host_side.h"
#include "libc/hooks.h"
#include "origin/python_interpreter.h"
#include "origin/stacks.h"
#include "python/inspection.h"
#include "record/settings.h"
#include "record/writer.h"
#include "staging/allocations.h"
#include "staging/bounces.h"
#include "staging/pieces.h"
#include "staging/temporaries.h"

namespace xfertrace {
namespace {

constinit std::atomic<bool> has_pinned_memory{false};

// Modules can be loaded at any time, so the hooks are renewed at calls that are slow anyway.
void renew_hooks(CallKind kind, bool is_large_copy, bool has_python) {
  if (kind == CallKind::PIN) has_pinned_memory = true;
  if (!is_large_copy && kind != CallKind::PIN && kind != CallKind::STARTUP &&
      kind != CallKind::ALLOCATE) {
    return;
  }
  if (has_pinned_memory) staging::hook_host_copies();
  if (has_python) staging::hook_array_allocations();
}

// Sets the request's range on the host to the one that the pieces came from.
void look_at_sources(const std::vector<event::Staging>& pieces,
                     python::InspectionRequest& request) {
  uint64_t low = UINT64_MAX;
  uint64_t high = 0;
  uint64_t bytes = 0;
  for (const event::Staging& piece : pieces) {
    low = std::min(low, piece.address);
    high = std::max(high, piece.address + piece.bytes);
    bytes += piece.bytes;
  }
  if (low == 0 || bytes < request.host_bytes) return;
  request.host = low;
  request.host_bytes = high - low;
}

void look_at_array(const staging::UsedTemporary& used, python::InspectionRequest& request) {
  request.host = used.address;
  request.host_bytes = used.extent;
}

// Records the staging of a large copy, and changes the request to look for the program's own array.
// Returns whether there was any.
bool follow_staging(const event::Call& call, const HostSide& host, bool has_python,
                    python::InspectionRequest& request) {
  std::vector<event::Staging> pieces;
  if (host.is_upload()) {
    pieces = staging::take_pieces_of_upload(host);
    look_at_sources(pieces, request);
  } else {
    staging::note_download(host, request.call, call.blocking);
  }
  // A library may pack into a temporary and then bounce that. The temporary's time has both.
  const auto temporary =
      has_python ? staging::use_temporary(request.host, call, request.call) : std::nullopt;
  if (temporary) {
    request.watches_argument = true;
    // If no array was seen, the memory may yet turn out to be the program's own.
    if (temporary->address != 0) look_at_array(*temporary, request);
    return true;
  }
  for (event::Staging& piece : pieces) {
    piece.call = request.call;
    emit(piece);
  }
  return !pieces.empty();
}

// For an upload from Python that neither a `memcpy` nor a temporary of its own call explains.
void follow_other_staging(const event::Call& call, std::span<const PythonFrame> frames,
                          python::InspectionRequest& request) {
  const event::Copy& copy = call.copies.front();
  if (copy.host_memory == HostMemory::PINNED) {
    const auto used = staging::use_buffer_of_cupy(call, request.call, frames.front());
    if (used) return look_at_array(*used, request);
    request.describe_for_cupy = staging::describe_for_cupy;
  }
  if (copy.bytes >= staging::kLeastBytes) {
    request.preparation = staging::preparation_of(call, request.call, frames);
  } else if (copy.host_memory == HostMemory::PAGEABLE) {
    request.preparation = staging::small_temporary_of(call, request.call, frames.front());
  }
}

}  // namespace

HostWork::HostWork(CallKind kind)
    : kind_(kind), has_python_(settings().inspects && python_interpreter().layout != nullptr) {
  if (has_python_) staging::begin_gpu_call();
}

HostWork::~HostWork() {
  if (has_python_ && staging::follows_allocations()) staging::end_gpu_call(kind_);
}

void HostWork::prepare_for_window() const {
  if (settings().inspects) renew_hooks(kind_, false, has_python_);
}

void HostWork::follow(const event::Call& call, uint64_t id) const {
  if (!settings().inspects) return;
  if (kind_ == CallKind::WAIT) staging::note_wait();
  const std::optional<HostSide> host = host_side_of(call);
  const bool is_large = host && host->copy.bytes >= staging::kLeastBytes;
  renew_hooks(kind_, is_large, has_python_);
  const bool is_work = kind_ == CallKind::COPY || kind_ == CallKind::KERNEL ||
                       kind_ == CallKind::FILL || kind_ == CallKind::GRAPH;
  if (has_python_ && is_work && !(host && host->is_upload())) {
    python::note_work_on_device(call.stack, captured_python_frames());
  }
  if (!host || host->copy.bytes == 0 || (!is_large && !has_python_)) return;

  // In an OpenCL buffer, the address is an offset.
  const event::Side& device = host->device_side();
  python::InspectionRequest request{.call = id,
                                    .stack = call.stack,
                                    .host = host->side.address,
                                    .host_bytes = host->extent(),
                                    .device_bytes = host->copy.bytes};
  if (device.argument == device.address) {
    (host->is_upload() ? request.target : request.device) = device.address;
  }
  const bool is_staged = is_large && follow_staging(call, *host, has_python_, request);
  if (!has_python_) return;
  const std::span<const PythonFrame> frames = captured_python_frames();
  if (!is_staged && !frames.empty() && host->is_upload()) {
    follow_other_staging(call, frames, request);
  }
  python::request_inspection(request, frames);
}

}  // namespace xfertrace
